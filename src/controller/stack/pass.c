/* A pass: its stages run in order until one ends it, and then it always reports. */
#include "stages.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/kube/api_error.h"

/* The queue's own delays grow to many minutes, which is too long to leave drift after an outage. */
#define LONGEST_RETRY_MS (15 * SECOND_MS)

typedef struct stage_result (*stage)(struct stack *stack, struct pass *pass);

static const stage full_pass[] = {
    stage_check_for_restore, stage_read_stack,    stage_read_deletion_context,
    stage_load_ledger,       stage_add_finalizer, stage_connect_to_target,
    stage_reach_target,      stage_resolve,       stage_load_revisions,
    stage_observe,           stage_await_state,   stage_decide,
    stage_finalize_if_empty, stage_commit,        stage_audit,
    stage_start_checks,      stage_execute,       NULL,
};

/* focus.c has made the plan. */
static const stage pass_in_focus[] = {stage_check_for_restore, stage_commit, stage_execute, NULL};

/* Adds a stage's result to that of the pass, which keeps the first error. An error that ends the
 * pass takes its place, since that is the one that status has to name. */
static void add_result(struct stage_result *sum, struct stage_result result)
{
    if (result.outcome == STAGE_ABORT) {
        sum->wake_ms = NEVER_MS; /* what the earlier stages have asked for would only fail again */
        error_replace(&sum->error, NULL);
    }
    if (sum->error)
        error_free(result.error);
    else
        sum->error = result.error;
    if (result.obstacle.reason != REASON_NONE)
        obstacle_set(&sum->obstacle, result.obstacle.reason, result.obstacle.message);
    sum->outcome = MAX(sum->outcome, result.outcome);
    sum->wake_ms = MIN(sum->wake_ms, result.wake_ms);
}

static struct stage_result run_stages(struct stack *stack, struct pass *pass, const stage *stages)
{
    struct stage_result sum = stage_done(NEVER_MS);

    for (; *stages && sum.outcome < STAGE_WAITING && !stack->store.is_superseded; stages++)
        add_result(&sum, (*stages)(stack, pass));
    if (stack->store.is_superseded) {
        stack_note_superseded(stack);
        pass->starts_over = true;
        error_replace(&sum.error, NULL);
    }
    return sum;
}

static struct stage_result run_in_full(struct stack *stack, struct pass *pass)
{
    stack_end_focus(stack);

    struct stage_result sum = run_stages(stack, pass, full_pass);
    add_result(&sum, stage_report(stack, pass, &sum));
    if (sum.outcome < STAGE_WAITING && !pass->starts_over)
        stack_allow_focus(stack, &pass->plan, sum.wake_ms);
    return sum;
}

/* The full pass that follows writes the status. */
static struct stage_result run_in_focus(struct stack *stack, struct pass *pass)
{
    struct stage_result sum = run_stages(stack, pass, pass_in_focus);

    stack_send_events(stack);
    sum.wake_ms = MIN(sum.wake_ms, stack->focus.until_ms);
    if (sum.outcome != STAGE_DONE)
        stack_end_focus(stack);
    return sum;
}

static void read_mail(struct stack *stack)
{
    OWNED(mail_done) struct mail mail = inbox_take(stack->services->inbox, stack->owner);

    if (mail.news & NEWS_STACK)
        stack_note_changed(stack);
    if (mail.news & (NEWS_SOURCE | NEWS_TASK))
        stack_resolve_again(stack, (mail.news & NEWS_SOURCE) != 0);
    stack_note_state_news(stack, &mail);
    stack_add_to_focus(stack, &mail);
    stack_take_results(stack, &mail);
}

static void pass_done(struct pass *pass)
{
    cJSON_Delete(pass->document);
    error_free(pass->input_error);
    plan_done(&pass->plan);
}
DEFINE_OWNED_VALUE(pass_done)

struct error *stack_reconcile(struct stack *stack, int64_t *come_back_ms, enum pass_ending *ending)
{
    OWNED(pass_done) struct pass pass = {0};

    stack_read_clocks(stack);
    read_mail(stack);
    stack_unpack_status(stack);

    struct stage_result result =
        stack_plan_in_focus(stack, &pass) ? run_in_focus(stack, &pass) : run_in_full(stack, &pass);

    stack_pack_status(stack);
    free(result.obstacle.message);
    *ending = pass.is_gone       ? PASS_STACK_IS_GONE
              : pass.starts_over ? PASS_STARTS_OVER
                                 : PASS_GOES_ON;
    *come_back_ms = pass.starts_over ? stack->model.now_ms : result.wake_ms;
    if (result.error)
        *come_back_ms = MIN(*come_back_ms, clock_steady_ms() + LONGEST_RETRY_MS);
    if (api_is_not_found(result.error))
        stack_note_changed(stack); /* it may be the Stack itself that is gone */
    return result.error;
}
