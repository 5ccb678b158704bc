/* When an action's checks run, and what they say about it. */
#include "evenkeel/plan/planner.h"

#include "evenkeel/base/text.h"

/* For one Stack, so that its hanging checks cannot use up the threads of all. */
#define RUNS_AT_ONCE 4

bool is_judged_by_check(const struct goal *goal)
{
    const cJSON *check = NULL;

    cJSON_ArrayForEach (check, goal->revision->actions.at[goal->item->action].checks)
        if (check_is_about(check, goal->item->key))
            return true;
    return false;
}

/* True while it is due and has not begun. */
static bool poll_when_due(struct planner *planner, struct poll *poll, const cJSON *check)
{
    const struct model *model = planner->model;

    if (poll->run != 0)
        return poll->queued;
    if (poll->due_ms > model->now_ms && poll->epoch == model->epoch) {
        planner_wake_at(planner, poll->due_ms);
        return false;
    }
    if (model->polls.running + planner->plan->checks.count < RUNS_AT_ONCE) {
        struct check_run *run = xmalloc(sizeof *run);

        *run = (struct check_run){poll, check};
        list_add(&planner->plan->checks, run);
    }
    return true;
}

static struct action_result trouble_of(const struct model *model, const cJSON *check,
                                       const struct poll *poll)
{
    OWNED(free) char *label = check_label(check, model->spec->target_namespace);
    OWNED(free) char *key = check_key(check);
    const struct tracked *own = key ? map_get(&model->objects, key) : NULL;
    const char *of_pods = own ? own->inspection.trouble : NULL;
    bool is_false = poll->result.status == TRUTH_FALSE;

    return (struct action_result){
        .status = poll->result.status,
        .reason = is_false ? REASON_CHECK_FAILED
                           : (poll->result.message ? REASON_CHECK_UNKNOWN : REASON_CHECKING),
        .message =
            text_format("check %s: %s%s%s", label, text_or(poll->result.message, "no result yet"),
                        of_pods ? ": " : "", text_or(of_pods, "")),
    };
}

void forget_checks(struct model *model, const struct revision *revision, size_t action)
{
    size_t count = (size_t)cJSON_GetArraySize(revision->actions.at[action].checks);

    for (size_t index = 0; index < count; index++)
        polls_forget(&model->polls, action, index);
}

bool plan_checks(struct planner *planner, size_t action, struct action_result *result)
{
    struct model *model = planner->model;
    const struct revision *revision = planner->plan->revision;
    const cJSON *check = NULL;
    size_t index = 0;
    bool queued = false;

    polls_select_attempt(&model->polls, &revision->digest, model->ledger->attempt);
    if (result->status != TRUTH_TRUE) {
        forget_checks(model, revision, action);
        return false;
    }
    cJSON_ArrayForEach (check, revision->actions.at[action].checks) {
        struct poll *poll = polls_at(&model->polls, action, index++);
        queued |= poll_when_due(planner, poll, check);

        /* After a restart, Ready is not to flicker for want of a first result. */
        planner->plan->listing |= !poll->result.message && !planner->partial;
        if (poll->result.status == TRUTH_TRUE || result->status == TRUTH_FALSE ||
            (result->status == TRUTH_UNKNOWN && poll->result.status == TRUTH_UNKNOWN))
            continue;
        free(result->message);
        *result = trouble_of(model, check, poll);
    }
    return queued;
}
