/* Telling the user: status, Events and the log. */
#include "evenkeel/stack/stack.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/stack/status.h"

/* Status waits for a pass with nothing left to do, so that a repair costs one write and does not
 * make Ready flicker. It waits no longer than this. */
#define BUSY_PATIENCE_MS SECOND_MS
#define LISTING_PATIENCE_MS (30 * SECOND_MS)

/* Repairs come in runs, and a write of the status between two would hold up the second. */
#define REPAIR_PATIENCE_MS 250

void stack_send_notices(struct stack *stack)
{
    const struct stack_spec *spec = stack->model.spec;
    struct event_subject subject = {&resource_stacks, spec->namespace, spec->name, spec->uid};

    LIST_FOREACH (struct notice, notice, &stack->model.notices) {
        LOG(notice->type == EVENT_WARNING ? LOG_WARN : LOG_INFO, notice->message, "stack",
            stack->owner, "reason", notice->reason);
        event_record(&stack->events, stack->services->client, subject, notice->type, notice->reason,
                     notice->message);
        meter_notice(spec, notice);
    }
    list_clear(&stack->model.notices, notice_free);
}

struct new_status {
    const char *uid;
    const cJSON *status;
};

static struct error *set_status(void *context, const cJSON *latest, cJSON *patch)
{
    const struct new_status *new = context;

    /* The status names the generation that the pass saw, whichever the Stack has by now. But it
     * must not land on a new Stack of the same name. */
    if (text_equal(json_string(latest, "metadata.uid"), new->uid))
        patch_add(patch, "add", "/status", cJSON_Duplicate(new->status, true));
    return NULL;
}

/* Takes over `status`. */
static struct error *write_status(struct stack *stack, cJSON *status)
{
    OWNED(cJSON_Delete) cJSON *owned = status;
    OWNED(free) char *base = stack_path(stack);
    OWNED(free) char *path = text_format("%s/status", base);
    struct new_status new = {stack->model.spec->uid, status};

    meter_status(stack->model.spec, status);
    if (cJSON_Compare(status, stack->status, true))
        return NULL;

    /* After a failure nobody knows which of the two the server has. */
    json_remove(stack->status, "observedGeneration");
    TRY(error_wrap(
        client_update(stack->services->client, path, DETAIL_METADATA, set_status, &new, NULL),
        "cannot write the status"));
    cJSON_Delete(stack->status);
    stack->status = TAKE(owned);
    return NULL;
}

static bool only_counts_repairs(const cJSON *status, const cJSON *previous)
{
    if (json_integer(status, "drift.repairs", 0) == json_integer(previous, "drift.repairs", 0))
        return false;

    OWNED(cJSON_Delete) cJSON *copy = cJSON_Duplicate(previous, true);
    cJSON *drift = json_member(copy, "drift");
    if (!drift || !json_get(status, "drift.last"))
        return false;
    json_set_integer(drift, "repairs", json_integer(status, "drift.repairs", 0));
    json_set(drift, "last", cJSON_Duplicate(json_get(status, "drift.last"), true));
    return cJSON_Compare(status, copy, true);
}

static bool report_can_wait(struct stack *stack, bool listing, int64_t patience_ms)
{
    int64_t due_ms = stack->model.now_ms + patience_ms;

    if (stack->report_due_ms == 0 || listing != stack->waits_for_listing)
        stack->report_due_ms = due_ms;
    stack->report_due_ms = MIN(stack->report_due_ms, due_ms);
    stack->waits_for_listing = listing;
    return stack->model.now_ms < stack->report_due_ms;
}

struct error *stack_report(struct stack *stack, const struct plan *plan)
{
    stack_send_notices(stack);
    if ((plan->listing || plan_is_busy(plan)) &&
        report_can_wait(stack, plan->listing,
                        plan->listing ? LISTING_PATIENCE_MS : BUSY_PATIENCE_MS))
        return NULL;

    OWNED(cJSON_Delete) cJSON *status = status_build(&stack->model, plan, stack->status);
    if (only_counts_repairs(status, stack->status) &&
        report_can_wait(stack, false, REPAIR_PATIENCE_MS))
        return NULL;
    stack->report_due_ms = 0;
    return write_status(stack, TAKE(status));
}

struct error *stack_report_blocked(struct stack *stack, const char *reason, const char *message)
{
    stack_send_notices(stack);
    return write_status(stack, status_blocked(&stack->model, reason, message, stack->status));
}
