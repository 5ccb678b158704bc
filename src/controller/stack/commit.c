/* Storing the ledger before the steps that it announces, and tidying the stored state. */
#include "stages.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#define FIRST_PAUSE_MS 250
#define LONGEST_PAUSE_MS (5 * SECOND_MS)
#define LONGEST_AUDIT_RETRY_MS MINUTE_MS

/* How long a quota may take to notice that a Secret has been deleted. */
#define QUOTA_LAG_MS (5 * SECOND_MS)

void stack_store_again(struct stack *stack)
{
    stack->model.store_again_ms = 0;
}

/* Closes the storage gate. Meanwhile no attempt begins, and what has completed is maintained. */
static void pause_storing(struct model *model, enum reason reason, const char *message,
                          int64_t pause_ms)
{
    if (!text_equal(model->not_stored.message, message) && reason == REASON_STATE_NOT_STORED)
        events_add(&model->events, reason, "%s", message);
    obstacle_set(&model->not_stored, reason, text_copy(message));
    model->store_again_ms = model->now_ms + pause_ms;
}

static bool makes_room(struct stack *stack, const struct error *refusal)
{
    struct model *model = &stack->model;
    bool has_made_room = false;

    if (model->now_ms < stack->commit.room_due_ms)
        return true;

    OWNED(error_free)
    struct error *error =
        store_make_room(&stack->store, stack->services->client, model, refusal, &has_made_room);
    if (error)
        ledger_free(TAKE(model->ledger));
    if (has_made_room)
        stack->commit.room_due_ms = model->now_ms + QUOTA_LAG_MS;
    return has_made_room;
}

/* What could not be stored did not happen: the next pass starts from the stored ledger. */
static struct stage_result take_back_plan(struct stack *stack, struct error *error)
{
    struct model *model = &stack->model;
    unsigned earlier_failures = stack->commit.failures++;

    ledger_free(TAKE(model->ledger));
    events_clear(&model->events);
    if (model_waits_for_storage(model))
        return stage_blocked(REASON_STATE_NOT_STORED, error); /* even maintaining needs a write */

    if (api_is_refusal(error) && makes_room(stack, error))
        pause_storing(model, REASON_AWAITING_STATE,
                      "an old revision has been deleted, and the quota has yet to count that",
                      FIRST_PAUSE_MS);
    else if (api_is_refusal(error))
        pause_storing(model, REASON_STATE_NOT_STORED, error->message, model->spec->retry_delay_ms);
    else if (earlier_failures > 0)
        pause_storing(model, REASON_UNREACHABLE, error->message,
                      backoff_ms(FIRST_PAUSE_MS, earlier_failures - 1, LONGEST_PAUSE_MS));
    return stage_abort(error);
}

struct stage_result stage_commit(struct stack *stack, struct pass *pass)
{
    struct model *model = &stack->model;
    struct error *error = store_commit(&stack->store, stack->services->client, model);

    /* Deleting announces nothing, and a namespace that is being deleted accepts no Secret. */
    if (model->spec->deleting && api_is_refusal(error))
        error_replace(&error, NULL);
    pass->is_planned = !error;
    if (error)
        return take_back_plan(stack, error);
    return stage_done(model_waits_for_storage(model) ? model->store_again_ms : NEVER_MS);
}

static struct stage_result audit(struct stack *stack, struct pass *pass)
{
    struct model *model = &stack->model;
    struct stage_retry *retry = &stack->commit.audit;
    OWNED(error_free)
    struct error *error = store_audit(&stack->store, stack->services->client, model);

    if (stack->store.is_superseded)
        return stage_abort(TAKE(error));

    struct stage_result committed = stage_commit(stack, pass);
    if (committed.error)
        return committed;
    if (!error) {
        *retry = (struct stage_retry){0};
        return stage_done(store_next_audit_ms(&stack->store));
    }
    if (api_is_refusal(error))
        events_add(&model->events, REASON_STATE_NOT_CLEANED, "%s", error->message);
    return stage_degraded(TAKE(error),
                          stage_retry_note_failure(retry, model->now_ms, LONGEST_AUDIT_RETRY_MS));
}

/* It waits for a pass that has nothing urgent to do. */
struct stage_result stage_audit(struct stack *stack, struct pass *pass)
{
    struct model *model = &stack->model;

    if (plan_is_busy(&pass->plan) || model_waits_for_storage(model))
        return stage_done(NEVER_MS);
    stack->commit.failures = 0;
    obstacle_set(&model->not_stored, REASON_NONE, NULL);
    if (!store_has_ledger(&stack->store) || model->spec->deleting || pass->is_first)
        return stage_done(NEVER_MS);

    int64_t due_ms = MAX(stack->store.needs_audit ? 0 : store_next_audit_ms(&stack->store),
                         stack->commit.audit.due_ms);
    if (model->now_ms < due_ms)
        return stage_done(due_ms);
    return audit(stack, pass);
}
