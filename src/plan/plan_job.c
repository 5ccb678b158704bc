/* Jobs are run, not maintained: each distinct manifest runs to success once. */
#include "lifecycle.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#define FRESH_INSPECTION_MS SECOND_MS

uint64_t job_run_of(const struct revision *revision, const struct item *item)
{
    return item->every_revision ? item->hash ^ hash_of_text(revision->digest.text) : item->hash;
}

static bool was_started_from(const struct goal *goal)
{
    return goal->entry && goal->entry->job_run == job_run_of(goal->revision, goal->item);
}

/* The Job that the ledger speaks of or, if it has gone, the last that was seen of it. */
static const struct observation *our_job(const struct planner *planner, const struct goal *goal)
{
    struct tracked *object = goal->object;

    if (!was_started_from(goal))
        return NULL;
    if (object->live && text_equal(object->live->owner, planner->model->spec->owner)) {
        object->job.uid = hash_of_text(object->live->uid);
        return object->live;
    }
    if (object->job.ending && hash_of_text(object->job.ending->uid) == object->job.uid)
        return object->job.ending;
    return NULL;
}

static struct finding follow(struct planner *planner, const struct goal *goal,
                             const struct observation *job)
{
    if (job->finished && job->health == HEALTH_HEALTHY)
        ledger_note_job_success(planner->model->ledger, job_run_of(goal->revision, goal->item),
                                goal->revision == planner->partial);
    return plan_health(planner, goal, job);
}

static void rejoin(struct ledger *ledger, const struct goal *goal)
{
    struct inventory_entry *entry = ledger_edit(ledger, goal->object->key);

    entry->job_attempt = ledger->attempt;
    entry->job_void = false;
    entry->changed_by = ledger_intern(ledger, goal->revision->digest.text);
}

static struct finding start(struct planner *planner, const struct goal *goal)
{
    /* Once the ledger announces a run, any Job of this name is taken for it. So the server itself
     * has to say that there is no other. */
    if (!goal->object->lookup.absent) {
        planner_add(planner, VERB_LOOK_UP, PURPOSE_LEARN, goal);
        return finding_pending(goal, "not started yet");
    }
    return plan_write(planner, VERB_APPLY, goal);
}

/* What was learnt of its Pods earlier, or of another Job of its name, is no reason to delete it. */
static bool is_freshly_inspected(const struct model *model, const struct tracked *object)
{
    return object->inspection.uid == hash_of_text(object->live->uid) &&
           model->now_ms - object->inspection.last_ms <= FRESH_INSPECTION_MS;
}

/* Work in progress is never cut short. A Job that is suspended, or whose Pods cannot start, is
 * doing none, and would otherwise block its own correction for ever. */
static struct finding replace(struct planner *planner, const struct goal *goal)
{
    const struct tracked *object = goal->object;
    const struct observation *old = object->live;
    bool cannot_start =
        object->inspection.trouble && !old->serving && is_freshly_inspected(planner->model, object);

    if (old->terminating)
        return finding_pending(goal, "its last run is being deleted");
    if (old->finished || old->health == HEALTH_HEALTHY || cannot_start)
        return plan_write(planner, VERB_DELETE, goal);
    plan_inspection(planner, goal);
    return (struct finding){VERDICT_UNHEALTHY, REASON_NOT_HEALTHY,
                            .detail = "an earlier Job of this name is still running"};
}

/* For a Job that is known to be absent or ours. */
static struct finding run(struct planner *planner, const struct goal *goal)
{
    struct ledger *ledger = planner->model->ledger;
    const struct observation *job = our_job(planner, goal);

    if (job) {
        bool is_current = goal->entry->job_attempt == ledger->attempt;

        if (!job->finished && !is_current)
            rejoin(ledger, goal);
        if (!job->finished || is_current ||
            (job->health == HEALTH_HEALTHY && !goal->entry->job_void))
            return follow(planner, goal, job);
    }
    if (!goal->object->live)
        return start(planner, goal);

    /* Nothing says what this Job came from. An apply finds out: it fails if the Job differs. */
    if (!goal->entry || goal->entry->job_run == 0)
        return plan_write(planner, VERB_APPLY, goal);
    return replace(planner, goal);
}

/* Repair and rollback never start or delete a Job. */
static struct finding plan(struct planner *planner, const struct goal *goal)
{
    struct finding finding = {0};

    if (goal->intent == INTENT_ROLL_OUT)
        return plan_preliminaries(planner, goal, &finding) ? finding : run(planner, goal);

    const struct observation *job = our_job(planner, goal);
    planner_list_if_held(planner, goal->object);
    return job && !goal->entry->job_void ? follow(planner, goal, job) : FOUND_HEALTHY;
}

static bool has_succeeded(const struct model *model, const struct revision *revision,
                          const struct item *item)
{
    return ledger_job_succeeded(model->ledger, job_run_of(revision, item));
}

static struct finding plan_in_attempt(struct planner *planner, struct goal *goal, bool is_open)
{
    const struct model *model = planner->model;

    goal->intent = is_open ? INTENT_ROLL_OUT : INTENT_KEEP;

    struct finding finding = plan_object(planner, goal);
    bool is_of_this_attempt = goal->entry && goal->entry->job_attempt == model->ledger->attempt;

    /* How an earlier attempt's Job fared is nothing to this attempt, which will replace it. */
    if (is_open || has_succeeded(model, goal->revision, goal->item) ||
        (is_of_this_attempt && finding.verdict != VERDICT_HEALTHY))
        return finding;
    return finding_unreached(goal);
}

static bool announce(struct model *model, const struct step *step, struct inventory_entry *entry)
{
    bool had_run = entry->job_run != 0;

    if (step->verb == VERB_ADOPT) {
        entry->job_run = 0; /* whatever run was announced, someone else started this Job */
        return had_run;
    }
    if (step->object->live)
        return false;
    entry->job_run = job_run_of(step->revision, step->item);
    entry->job_attempt = model->ledger->attempt;
    entry->job_void = false;
    step->object->job.uid = 0;
    return true;
}

static void record_apply(struct model *model, const struct step *step,
                         const struct outcome *outcome)
{
    const struct inventory_entry *entry = ledger_find(model->ledger, step->object->key);

    step->object->job.uid = hash_of_text(outcome->seen->uid);
    if (entry && entry->job_run == 0)
        ledger_edit(model->ledger, step->object->key)->job_run =
            job_run_of(step->revision, step->item);
}

static bool record_failure(struct model *model, const struct step *step, const struct error *error)
{
    const struct tracked *object = step->object;

    if (step->verb != VERB_APPLY)
        return false;

    /* The run that was announced did not start, so a Job that is there is not it. */
    if (!object->live && api_is_conflict(error) && !object->creation.sent)
        ledger_edit(model->ledger, object->key)->job_run = 0;
    if (!object->live || !api_is_immutable(error))
        return false;
    ledger_edit(model->ledger, object->key)->job_run = JOB_RUN_OTHER;
    return true;
}

const struct lifecycle lifecycle_of_jobs = {
    .is_announced_early = true,
    .plan = plan,
    .plan_in_attempt = plan_in_attempt,
    .is_done = has_succeeded,
    .announce = announce,
    .record_apply = record_apply,
    .record_failure = record_failure,
};
