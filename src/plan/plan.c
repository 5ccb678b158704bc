#include "evenkeel/plan/planner.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"

#define FIRST_LOOK_MS 250
#define SLOWEST_LOOK_MS (15 * SECOND_MS)

void planner_wake_at(struct planner *planner, int64_t steady_ms)
{
    planner->plan->wake_ms = MIN(planner->plan->wake_ms, steady_ms);
}

struct goal planner_goal(struct planner *planner, enum intent intent,
                         const struct revision *revision, const struct item *item)
{
    return (struct goal){
        .intent = intent,
        .revision = revision,
        .item = item,
        .object = model_object(planner->model, item->key),
        .entry = ledger_find(planner->model->ledger, item->key),
    };
}

struct step *planner_add(struct planner *planner, enum verb verb, enum purpose purpose,
                         const struct goal *goal)
{
    struct step *step = xmalloc(sizeof *step);

    *step = (struct step){verb, purpose, goal->object, goal->revision, .item = goal->item};
    list_add(&planner->plan->steps, step);
    return step;
}

/* A missing namespace would refuse every object in it, so there is no need to try each. */
static void share_failure_of_namespace(struct model *model, struct tracked *object,
                                       uint64_t manifest_hash)
{
    if (object->live || manifest_hash == 0 ||
        (object->retry && object->retry->manifest_hash == manifest_hash))
        return;

    const struct error *error = causes_of_namespace(&model->causes, object->key);
    if (error)
        retry_join_cause(&object->retry,
                         (struct failure){object->key, manifest_hash, error_copy(error),
                                          .now_ms = model->now_ms});
}

static bool is_waiting(struct planner *planner, const struct retry_state *retry)
{
    const struct model *model = planner->model;

    if (!retry || retry->due_ms <= model->now_ms || retry->last_ms < model->unblocked_ms)
        return false;
    planner_wake_at(planner, retry->due_ms);
    return true;
}

bool planner_waits_to_retry(struct planner *planner, const struct retry_state *retry,
                            uint64_t manifest_hash)
{
    if (!retry || retry->manifest_hash != manifest_hash)
        return false;
    return is_waiting(planner, causes_find(&planner->model->causes, retry)) ||
           is_waiting(planner, retry);
}

bool planner_backs_off(struct planner *planner, struct tracked *object, uint64_t manifest_hash)
{
    share_failure_of_namespace(planner->model, object, manifest_hash);
    return planner_waits_to_retry(planner, object->retry, manifest_hash);
}

void planner_list_if_held(struct planner *planner, const struct tracked *object)
{
    if (object->live && object->live->held)
        list_add(&planner->plan->held, (void *)object->key);
}

void planner_note_not_undone(struct planner *planner, const char *key, const char *why)
{
    struct plan *plan = planner->plan;

    plan->changes_left++;
    if (why && !plan->undo_problem) {
        OWNED(free) char *label = model_label(planner->model, key);

        plan->undo_problem = text_format("%s: %s", label, why);
    }
}

void planner_keep_looking(struct planner *planner, const struct goal *goal)
{
    const struct tracked *object = goal->object;
    int64_t due_ms =
        object->lookup.last_ms + backoff_ms(FIRST_LOOK_MS, object->lookup.count, SLOWEST_LOOK_MS);

    if (!object->lookup.found && object->kind->watch_state == WATCH_SYNCED)
        return;
    if (due_ms <= planner->model->now_ms || object->lookup.last_ms < planner->model->unblocked_ms)
        planner_add(planner, VERB_LOOK_UP, PURPOSE_LEARN, goal);
    else
        planner_wake_at(planner, due_ms);
}

bool planner_time(struct planner *planner, struct stopwatch *watch, bool running, int64_t limit_ms)
{
    int64_t now_ms = planner->model->now_ms;

    if (watch->running_since_ms != 0)
        watch->spent_ms += now_ms - watch->running_since_ms;
    watch->running_since_ms = running && !planner->model->spec->suspend ? now_ms : 0;
    if (watch->spent_ms < limit_ms) {
        if (watch->running_since_ms != 0)
            planner_wake_at(planner, now_ms + limit_ms - watch->spent_ms);
        return false;
    }
    if (watch->expired_ms == 0)
        watch->expired_ms = now_ms;
    return running;
}

static struct planner start_over(struct model *model, struct plan *plan)
{
    plan_done(plan);
    plan->wake_ms = NEVER_MS;
    return (struct planner){model, plan, model_completed(model), .partial = model_partial(model)};
}

/* True if the history moved on, so that the plan is out of date. */
static bool plan_once(struct model *model, struct plan *plan)
{
    struct planner planner = start_over(model, plan);
    int64_t attempt = model->ledger->attempt;

    if (history_completed(&model->ledger->history) && !planner.completed)
        return false; /* the stored revision is lost, and there is no other to start from */
    if (!model->spec->suspend)
        transition_begin(&planner);
    if (model->ledger->attempt != attempt)
        return true;
    plan_actions(&planner);
    if (planner.completed && !planner.partial)
        plan_removals(&planner);
    return transition_conclude(&planner);
}

void decide(struct model *model, struct plan *plan)
{
    if (model->spec->deleting) {
        struct planner planner = start_over(model, plan);

        plan_removals(&planner);
    } else {
        transition_note_requests(model);
        while (plan_once(model, plan))
            continue;
    }
    plan_cut_to_batch(model, plan);
}

void decide_for(struct model *model, const struct map *keys, struct plan *plan)
{
    struct planner planner = start_over(model, plan);

    planner.verifications = VERIFICATIONS_PER_PASS; /* those are for a full pass */
    MAP_FOREACH (key, keys) {
        const struct item *item = revision_find(planner.completed, key->key);

        if (item && plan_standing(&planner, key->key, INTENT_RESTORE).verdict != VERDICT_HEALTHY)
            forget_checks(model, planner.completed, item->action);
    }
    plan_cut_to_batch(model, plan);
}

bool plan_is_busy(const struct plan *plan)
{
    LIST_FOREACH (struct step, step, &plan->steps)
        if (step->purpose != PURPOSE_VERIFY)
            return true;
    return false;
}

bool step_deletes(const struct step *step)
{
    return step->verb == VERB_DELETE || step->verb == VERB_DELETE_WITH ||
           step->may_delete_stuck_pods;
}

const struct action_result *plan_first_trouble(const struct plan *plan, const char **name)
{
    const struct action_result *first = NULL;

    for (size_t i = 0; plan->revision && i < plan->revision->actions.count; i++) {
        size_t index = plan->revision->actions.order[i];
        const struct action_result *result = &plan->results[index];

        if (result->status == TRUTH_TRUE || (first && (first->failed || !result->failed)))
            continue;
        first = result;
        if (name)
            *name = plan->revision->actions.at[index].name;
    }
    return first;
}

void plan_done(struct plan *plan)
{
    list_clear(&plan->steps, free);
    list_clear(&plan->checks, free);
    for (size_t i = 0; i < ACTION_LIMIT; i++)
        free(plan->results[i].message);
    list_done(&plan->held);
    list_done(&plan->differing);
    free(plan->removal.message);
    free(plan->undo_problem);
    *plan = (struct plan){0};
}
