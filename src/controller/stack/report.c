/* Telling the user: status, Events and the log. */
#include "evenkeel/controller/stack/stack.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/plan/status.h"

/* Status waits for a pass with nothing left to do, so that a repair costs one write and does not
 * make Ready flicker. It waits no longer than this. */
#define BUSY_PATIENCE_MS SECOND_MS
#define LISTING_PATIENCE_MS (30 * SECOND_MS)

void stack_send_events(struct stack *stack)
{
    LIST_FOREACH (struct event, event, &stack->model.events) {
        owned_announce(&stack->events, stack->services->client, stack_subject(stack), "stack",
                       reason_is(event->reason, TRAIT_WARNING) ? EVENT_WARNING : EVENT_NORMAL,
                       reason_name(event->reason), event->message);
        meter_event(stack->model.spec, event);
    }
    events_clear(&stack->model.events);
}

/* Takes over `status`. */
static struct error *write_status(struct stack *stack, cJSON *status)
{
    meter_status(stack->model.spec, status);
    return owned_write_status(stack->services->client, stack_subject(stack), status, &stack->status,
                              &stack->version);
}

static bool report_can_wait(struct stack *stack, bool listing)
{
    int64_t due_ms = stack->model.now_ms + (listing ? LISTING_PATIENCE_MS : BUSY_PATIENCE_MS);

    if (stack->report_due_ms == 0 || listing != stack->waits_for_listing)
        stack->report_due_ms = due_ms;
    stack->report_due_ms = MIN(stack->report_due_ms, due_ms);
    stack->waits_for_listing = listing;
    return stack->model.now_ms < stack->report_due_ms;
}

struct error *stack_report(struct stack *stack, const struct plan *plan)
{
    stack_send_events(stack);
    if ((plan->listing || plan_is_busy(plan)) && report_can_wait(stack, plan->listing))
        return NULL;
    stack->report_due_ms = 0;
    return write_status(stack, status_build(&stack->model, plan, stack->status));
}

struct error *stack_report_blocked(struct stack *stack, enum reason reason, const char *message)
{
    stack_send_events(stack);
    return write_status(stack, status_blocked(&stack->model, reason, message, stack->status));
}

struct error *stack_report_cut_off(struct stack *stack, const struct obstacle *obstacle)
{
    if (conditions_ready_reason(stack->status) != obstacle->reason)
        events_add(&stack->model.events, obstacle->reason, "%s", obstacle->message);
    stack_send_events(stack);
    return write_status(stack, status_cut_off(&stack->model, obstacle, stack->status));
}
