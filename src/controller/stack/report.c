/* Telling the user: status, Events and the log. This runs however the pass has ended. */
#include "stages.h"

#include "evenkeel/base/text.h"
#include "evenkeel/plan/status.h"

#include <string.h>

/* Status waits for a pass with nothing left to do, so that a repair costs one write and does not
 * make Ready flicker. It waits no longer than this. */
#define BUSY_PATIENCE_MS SECOND_MS
#define LISTING_PATIENCE_MS (30 * SECOND_MS)

/* How long passes may fail, for an error that could pass, before Ready says so. */
#define ABORT_PATIENCE_MS (5 * SECOND_MS)

void stack_note_status(struct stack *stack, const cJSON *status)
{
    cJSON_Delete(stack->report.status);
    stack->report.status = cJSON_Duplicate(status, true);
}

void stack_pack_status(struct stack *stack)
{
    OWNED(cJSON_Delete) cJSON *status = TAKE(stack->report.status);

    if (status)
        text_replace(&stack->report.status_text, json_print(status));
}

void stack_unpack_status(struct stack *stack)
{
    OWNED(free) char *text = TAKE(stack->report.status_text);

    if (text)
        error_free(json_parse(text, strlen(text), &stack->report.status));
}

void stack_send_events(struct stack *stack)
{
    LIST_FOREACH (struct event, event, &stack->model.events) {
        owned_announce(&stack->report.events, stack->services->client, stack_subject(stack),
                       "stack",
                       reason_is(event->reason, TRAIT_WARNING) ? EVENT_WARNING : EVENT_NORMAL,
                       reason_name(event->reason), event->message);
        stack_metrics_count_event(stack->model.spec, event);
    }
    events_clear(&stack->model.events);
}

/* Takes over `status`. */
static struct stage_result write_status(struct stack *stack, cJSON *status)
{
    stack->report.due_ms = 0;
    stack_metrics_set_status(stack->model.spec, status);
    return stage_degraded(owned_write_status(stack->services->client, stack_subject(stack), status,
                                             &stack->report.status, &stack->version),
                          NEVER_MS);
}

static bool can_wait(struct report_state *report, int64_t now_ms, bool listing)
{
    int64_t due_ms = now_ms + (listing ? LISTING_PATIENCE_MS : BUSY_PATIENCE_MS);

    if (report->due_ms == 0 || listing != report->waits_for_listing)
        report->due_ms = due_ms;
    report->due_ms = MIN(report->due_ms, due_ms);
    report->waits_for_listing = listing;
    return now_ms < report->due_ms;
}

static struct stage_result report_plan(struct stack *stack, const struct plan *plan)
{
    if ((plan->listing || plan_is_busy(plan)) &&
        can_wait(&stack->report, stack->model.now_ms, plan->listing))
        return stage_done(stack->report.due_ms);
    return write_status(stack, status_build(&stack->model, plan, stack->report.status));
}

static struct stage_result report_obstacle(struct stack *stack, const struct obstacle *obstacle)
{
    struct model *model = &stack->model;
    const cJSON *previous = stack->report.status;

    if (conditions_ready_reason(previous) != obstacle->reason) {
        events_add(&model->events, obstacle->reason, "%s", obstacle->message);
        stack_send_events(stack);
    }
    if (reason_is(obstacle->reason, TRAIT_CUT_OFF))
        return write_status(stack, status_cut_off(model, obstacle, previous));
    return write_status(stack,
                        status_blocked(model, obstacle->reason, obstacle->message, previous));
}

/* An outage is not held against a Stack, and its status could not be written during one anyway. */
static struct stage_result report_abort(struct stack *stack, const struct pass *pass,
                                        const struct error *error)
{
    int64_t due_ms =
        ABORT_PATIENCE_MS + MAX(stack->report.aborted_since_ms,
                                transport_last_outage_ms(stack->services->client.transport));

    if (stack->model.now_ms >= due_ms)
        return report_obstacle(stack, &(struct obstacle){REASON_UNREACHABLE, error->message});

    struct stage_result result =
        pass->is_planned ? report_plan(stack, &pass->plan) : stage_done(NEVER_MS);
    result.wake_ms = MIN(result.wake_ms, due_ms);
    return result;
}

struct stage_result stage_report(struct stack *stack, const struct pass *pass,
                                 const struct stage_result *ending)
{
    const struct stack_spec *spec = stack->model.spec;

    if (!spec || pass->is_gone)
        return stage_done(NEVER_MS);
    stack_send_events(stack);
    if (pass->starts_over || (spec->deleting && !spec->has_finalizer))
        return stage_done(NEVER_MS);

    stack_read_clocks(stack);
    if (ending->outcome != STAGE_ABORT)
        stack->report.aborted_since_ms = 0;
    else if (stack->report.aborted_since_ms == 0)
        stack->report.aborted_since_ms = stack->model.now_ms;

    if (ending->obstacle.reason != REASON_NONE)
        return report_obstacle(stack, &ending->obstacle);
    if (ending->outcome == STAGE_ABORT)
        return report_abort(stack, pass, ending->error);
    if (pass->is_planned)
        return report_plan(stack, &pass->plan);
    return stage_done(NEVER_MS); /* what it waits for takes a moment */
}
