/* Jobs are run, not maintained: each distinct manifest runs to success once. */
#include "evenkeel/plan/planner.h"

#include "evenkeel/base/text.h"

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
        object->job_uid = hash_of_text(object->live->uid);
        return object->live;
    }
    if (object->job_ending && hash_of_text(object->job_ending->uid) == object->job_uid)
        return object->job_ending;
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
    if (!goal->object->absent) {
        planner_add(planner, VERB_LOOK_UP, PURPOSE_LEARN, goal);
        return finding_pending(goal, "not started yet");
    }
    return plan_write(planner, VERB_APPLY, goal);
}

/* Work in progress is never cut short. A Job that is suspended, or whose Pods cannot start, is
 * doing none, and would otherwise block its own correction for ever. */
static struct finding replace(struct planner *planner, const struct goal *goal)
{
    const struct observation *old = goal->object->live;
    bool idle = old->health == HEALTH_HEALTHY || (goal->object->trouble && !old->serving);

    if (old->terminating)
        return finding_pending(goal, "its last run is being deleted");
    if (old->finished || idle)
        return plan_write(planner, VERB_DELETE, goal);
    plan_health(planner, goal, old);
    return (struct finding){VERDICT_UNHEALTHY, REASON_NOT_HEALTHY,
                            .detail = "an earlier Job of this name is still running"};
}

struct finding plan_job(struct planner *planner, const struct goal *goal)
{
    struct ledger *ledger = planner->model->ledger;
    const struct observation *job = our_job(planner, goal);

    if (goal->intent != INTENT_ROLL_OUT)
        return job && !goal->entry->job_void ? follow(planner, goal, job) : FOUND_HEALTHY;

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
