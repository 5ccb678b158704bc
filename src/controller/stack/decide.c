/* Handing the pure core what has been learnt, and having it plan. */
#include "stages.h"

/* Any delay puts a Stack behind all those that are waiting. */
#define FIRST_ROUTINE_DELAY_MS 50

/* A verification sees a difference by the time in our managedFields entry, which has whole seconds.
 * So it has to come in a later second than our last write for a revision that a restore took away.
 */
#define ROUTINE_DELAY_AFTER_RESTORE_MS (2 * SECOND_MS)

void stack_take_results(struct stack *stack, struct mail *mail)
{
    struct model *model = &stack->model;

    model->alerted_ms = mail->first_ms;
    LIST_FOREACH (struct check_report, report, &mail->check_reports) {
        polls_hear(&model->polls, report->run, report->result, model->now_ms);
        report->result.message = NULL;
    }
    MAP_FOREACH (key, &mail->drifted) {
        struct tracked *object = model_object(model, key->key);

        object->drift.suspected = object->applied.manifest_hash == 0;
    }
    MAP_FOREACH (slot, &mail->job_endings) {
        struct tracked *job = map_get(&model->objects, slot->key);

        if (job) {
            shared_release(job->job.ending);
            job->job.ending = TAKE(slot->value);
        }
    }
}

/* The time that a cluster was down must not fail an update. */
static void allow_for_outage(struct stack *stack)
{
    int64_t outage_ms = MAX(transport_last_outage_ms(stack->services->client.transport),
                            transport_last_outage_ms(stack->target.cluster->transport));

    if (outage_ms != stack->decide.outage_ms)
        model_reset_stopwatches(&stack->model);
    stack->decide.outage_ms = outage_ms;
}

struct stage_result stage_decide(struct stack *stack, struct pass *pass)
{
    struct model *model = &stack->model;
    const struct plan *plan = &pass->plan;

    stack_send_events(stack); /* those that follow are dropped if the ledger cannot be stored */
    stack_read_clocks(stack);
    allow_for_outage(stack);

    /* After a restart, every Stack gets back what is missing before any does routine work. */
    pass->is_first = !stack->decide.has_run;
    if (pass->is_first)
        model->verify_ms =
            model->now_ms + (stack->decide.has_started_over ? ROUTINE_DELAY_AFTER_RESTORE_MS
                                                            : FIRST_ROUTINE_DELAY_MS);

    decide(model, &pass->plan);
    stack->decide.has_run = true;
    stack->decide.is_verifying = plan->steps.count > 0 && !plan_is_busy(plan);
    inbox_set_rolling_out(stack->services->inbox, stack->owner,
                          plan_is_busy(plan) && !model_only_maintains(model));
    if (pass->is_first || stack->decide.is_verifying)
        return stage_done(MIN(plan->wake_ms, model->verify_ms));
    return stage_done(plan->wake_ms);
}
