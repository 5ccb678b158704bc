#include "evenkeel/plan/planner.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

/* A batch holds a worker, and its manifests are trees in memory. */
#define BATCH_STEPS 256
#define BATCH_BYTES MIB

#define URGENT_TRIES 3
#define VERIFY_PAUSE_MS 50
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

bool planner_backs_off(struct planner *planner, const struct tracked *object,
                       uint64_t manifest_hash)
{
    const struct model *model = planner->model;
    const struct retry_state *retry = object->retry;

    if (!retry || retry->manifest_hash != manifest_hash || retry->due_ms <= model->now_ms ||
        retry->last_ms < model->unblocked_ms)
        return false;
    planner_wake_at(planner, retry->due_ms);
    return true;
}

void planner_keep_looking(struct planner *planner, const struct goal *goal)
{
    const struct tracked *object = goal->object;
    int64_t due_ms =
        object->looked_up_ms + backoff_ms(FIRST_LOOK_MS, object->look_ups, SLOWEST_LOOK_MS);

    if (!object->looked_up && object->kind->watch_state == WATCH_SYNCED)
        return;
    if (due_ms <= planner->model->now_ms || object->looked_up_ms < planner->model->unblocked_ms)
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

static bool only_reads(const struct step *step)
{
    return step->verb == VERB_LOOK_UP || step->verb == VERB_INSPECT || step->verb == VERB_DRY_RUN;
}

/* Says in the ledger all that the step may come to do. */
static void announce(struct model *model, const struct step *step)
{
    struct ledger *ledger = model->ledger;
    const struct inventory_entry *known = ledger_find(ledger, step->object->key);
    struct inventory_entry entry = known ? *known : (struct inventory_entry){0};
    bool exists = step->object->live != NULL;
    bool starts_job = kind_is(step->item->rules, KIND_RUN_ONCE) && !exists;

    if (!known)
        entry.fresh = step->purpose == PURPOSE_ROLL_OUT;
    step->object->newly_entered |= !known;
    entry.adopted |= step->verb == VERB_ADOPT || (!known && exists);
    entry.api_version = ledger_intern(ledger, step->item->api_version);
    if (step->purpose == PURPOSE_ROLL_OUT)
        entry.changed_by = ledger_intern(ledger, step->revision->digest.text);
    if (!known)
        entry.depth = step->revision->actions.at[step->item->action].depth;
    if (starts_job) {
        entry.job_run = job_run_of(step->revision, step->item);
        entry.job_attempt = ledger->attempt;
        entry.job_void = false;
        step->object->job_uid = 0;
    }
    if (step->verb == VERB_ADOPT)
        entry.job_run = 0; /* whatever run was announced, someone else started this Job */

    if (!known || starts_job || entry.adopted != known->adopted ||
        entry.job_run != known->job_run || entry.api_version != known->api_version ||
        entry.changed_by != known->changed_by)
        *ledger_edit(ledger, step->object->key) = entry;
}

/* A repair waits for nothing, not even for the batches of an update, unless it keeps failing.
 * Retries and routine work come round again and again, and could crowd out for good whatever stood
 * behind them. */
enum urgency {
    URGENCY_REPAIR,
    URGENCY_ORDINARY,
    URGENCY_RETRY,
    URGENCY_ROUTINE,
    URGENCY_COUNT,
};

static enum urgency urgency_of(const struct step *step)
{
    const struct retry_state *retry = step->object->retry;
    bool is_retry = retry && retry->manifest_hash == (step->item ? step->item->hash : 0) &&
                    !api_is_conflict(retry->error);

    if (step->purpose == PURPOSE_VERIFY)
        return URGENCY_ROUTINE;
    if (step->purpose == PURPOSE_REPAIR && (!is_retry || retry->count < URGENT_TRIES))
        return URGENCY_REPAIR;
    return is_retry ? URGENCY_RETRY : URGENCY_ORDINARY;
}

static int by_last_failure(const void *a, const void *b)
{
    int64_t a_ms = ((const struct step *)a)->object->retry->last_ms;
    int64_t b_ms = ((const struct step *)b)->object->retry->last_ms;

    return (a_ms > b_ms) - (a_ms < b_ms);
}

static struct list take_by_urgency(struct list *steps)
{
    struct list classes[URGENCY_COUNT] = {0};
    struct list ordered = {0};

    LIST_FOREACH (struct step, step, steps)
        list_add(&classes[urgency_of(step)], step);
    list_done(steps);
    list_sort(&classes[URGENCY_RETRY], by_last_failure);
    for (size_t urgency = 0; urgency < URGENCY_COUNT; urgency++) {
        LIST_FOREACH (struct step, step, &classes[urgency])
            list_add(&ordered, step);
        list_done(&classes[urgency]);
    }
    return ordered;
}

/* Keeps one batch. The writes that come later are announced as well, so that a large wave costs one
 * write of the ledger. Protected kinds are not: a rollback would keep what was announced. */
static void cut_to_batch(struct model *model, struct plan *plan)
{
    OWNED(list_done) struct list all = take_by_urgency(&plan->steps);
    size_t bytes = 0;

    LIST_FOREACH (struct step, step, &all) {
        bool allowed = only_reads(step) || !model->spec->suspend || model->spec->deleting;
        bool fits = allowed && plan->steps.count < BATCH_STEPS && bytes < BATCH_BYTES;

        if (allowed && step->item && !only_reads(step) &&
            (fits || !kind_is(step->item->rules, KIND_PROTECTED)))
            announce(model, step);
        if (!fits) {
            free(step);
            continue;
        }
        bytes += step->item ? step->item->length : 0;
        list_add(&plan->steps, step);
        if (step->purpose == PURPOSE_VERIFY)
            model->verify_ms = model->now_ms + VERIFY_PAUSE_MS;
    }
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
    cut_to_batch(model, plan);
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
    cut_to_batch(model, plan);
}

bool plan_is_busy(const struct plan *plan)
{
    LIST_FOREACH (struct step, step, &plan->steps)
        if (step->purpose != PURPOSE_VERIFY)
            return true;
    return false;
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
    *plan = (struct plan){0};
}
