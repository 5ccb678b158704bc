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
    LIST_FOREACH (struct notice, notice, &stack->model.notices) {
        owned_announce(&stack->events, stack->services->client, stack_subject(stack), "stack",
                       notice->type, notice->reason, notice->message);
        meter_notice(stack->model.spec, notice);
    }
    list_clear(&stack->model.notices, notice_free);
}

/* Takes over `status`. */
static struct error *write_status(struct stack *stack, cJSON *status)
{
    meter_status(stack->model.spec, status);
    return owned_write_status(stack->services->client, stack_subject(stack), status,
                              &stack->status);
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

struct error *stack_report_cut_off(struct stack *stack, const struct obstacle *obstacle)
{
    if (!text_equal(json_string(conditions_find(stack->status, "Ready"), "reason"),
                    obstacle->reason))
        model_notice(&stack->model, EVENT_WARNING, obstacle->reason, "%s", obstacle->message);
    stack_send_notices(stack);
    return write_status(stack, status_cut_off(&stack->model, obstacle, stack->status));
}
