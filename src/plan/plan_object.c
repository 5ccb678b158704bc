/* What one wanted object needs: to be created, adopted, changed, repaired or left alone. */
#include "evenkeel/plan/planner.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/plan/prune.h"

/* A new right or schema takes a moment to reach every part of the API server. */
#define REFUSAL_PATIENCE_MS (1500)

/* Against a controller that fights back. A deletion has more leeway: nobody has a version of their
 * own to defend, and a missing object hurts more. */
#define IMMEDIATE_REPAIRS 5
#define IMMEDIATE_RECREATIONS 200
#define FIRST_REPAIR_DELAY_MS 250
#define LONGEST_REPAIR_DELAY_MS (5 * MINUTE_MS)
#define REPAIR_BACKOFF_RESET_MS (10 * SECOND_MS)

static bool is_change(const struct goal *goal)
{
    return goal->intent == INTENT_ROLL_OUT || goal->intent == INTENT_RESTORE;
}

struct finding finding_pending(const struct goal *goal, const char *detail)
{
    enum reason reason = goal->intent == INTENT_KEEP ? REASON_MISSING : REASON_APPLYING;

    return (struct finding){VERDICT_PENDING, reason, detail, .holds_wave = true};
}

/* How an object stands while a request about it is under way. */
static struct finding meanwhile(struct planner *planner, const struct goal *goal)
{
    const struct tracked *object = goal->object;

    if (object->live && !is_change(goal) && claim_of(planner->model, goal) <= CLAIM_UNMARKED)
        return plan_health(planner, goal, object->live);
    return finding_pending(goal, object->live || is_change(goal) ? "not applied yet" : "missing");
}

/* The same, but a failure stands until a retry succeeds, so that status does not flicker. */
static struct finding under_way(struct planner *planner, const struct goal *goal)
{
    const struct retry_state *retry = goal->object->retry;

    if (!retry || retry->manifest_hash != goal->item->hash || api_is_conflict(retry->error))
        return meanwhile(planner, goal);

    const struct error *error = retry->error;
    if (api_is_unreachable(error))
        return (struct finding){VERDICT_UNKNOWN, REASON_UNREACHABLE, error->message,
                                .holds_wave = true};
    if (!api_is_refusal(error))
        return (struct finding){VERDICT_ERRING, REASON_APPLY_FAILED, .detail = error->message};

    bool final = retry->last_ms - retry->since_ms >= REFUSAL_PATIENCE_MS;
    return (struct finding){
        .verdict = final ? VERDICT_FAILED : VERDICT_ERRING,
        .reason = api_lacks_right(error) ? REASON_FORBIDDEN : REASON_APPLY_FAILED,
        .detail = error->message,
        .holds_wave = planner->completed != NULL, /* an update is cautious, an install fast */
        .cites_place = !api_is_forbidden(error),
    };
}

static struct finding look_up(struct planner *planner, const struct goal *goal)
{
    planner_add(planner, VERB_LOOK_UP, PURPOSE_LEARN, goal);
    return under_way(planner, goal);
}

struct finding plan_write(struct planner *planner, enum verb verb, const struct goal *goal)
{
    const struct observation *live = goal->object->live;
    enum purpose purpose = PURPOSE_REPAIR;

    if (goal->intent == INTENT_RESTORE)
        purpose = PURPOSE_RESTORE;
    if (goal->intent == INTENT_ROLL_OUT || (goal->intent == INTENT_REQUIRE && verb == VERB_ADOPT))
        purpose = PURPOSE_ROLL_OUT;

    planner_add(planner, verb, purpose, goal)->may_replace =
        prune_allows_replacing(planner->model, goal->item, live);
    return under_way(planner, goal);
}

/* After a suspension, a fix made by hand is left for the new revision to take over. */
static bool is_spared_fix(const struct planner *planner, const struct goal *goal)
{
    const struct revision *desired = planner->model->desired;
    const struct item *next = revision_find(desired, goal->item->key);

    return goal->intent == INTENT_KEEP && planner->model->ledger->sparing_fixes &&
           (desired || model_is_resolving(planner->model)) && goal->object->live &&
           (!next || next->hash != goal->item->hash);
}

static bool repair_is_backing_off(struct planner *planner, struct tracked *object)
{
    int64_t now_ms = planner->model->now_ms;
    unsigned immediate_repairs = object->live ? IMMEDIATE_REPAIRS : IMMEDIATE_RECREATIONS;

    if (object->drifted_ms == 0)
        object->drifted_ms = planner->model->alerted_ms != 0 ? planner->model->alerted_ms : now_ms;
    if (object->drifted_ms - object->repaired_ms > REPAIR_BACKOFF_RESET_MS)
        object->repair_streak = 0;
    if (object->repair_streak < immediate_repairs)
        return false;

    int64_t due_ms = object->repaired_ms + backoff_ms(FIRST_REPAIR_DELAY_MS,
                                                      object->repair_streak - immediate_repairs,
                                                      LONGEST_REPAIR_DELAY_MS);
    if (due_ms <= now_ms)
        return false;
    planner_wake_at(planner, due_ms);
    return true;
}

static struct finding repair(struct planner *planner, enum verb verb, const struct goal *goal)
{
    if (is_spared_fix(planner, goal) || repair_is_backing_off(planner, goal->object))
        return meanwhile(planner, goal);
    return plan_write(planner, verb, goal);
}

static bool only_reports(const struct planner *planner, const struct goal *goal)
{
    return planner->model->spec->report_only && !is_change(goal);
}

static struct finding plan_missing(struct planner *planner, const struct goal *goal)
{
    struct tracked *object = goal->object;
    bool was_applied = object->applied_hash == goal->item->hash;

    if (only_reports(planner, goal) && goal->intent == INTENT_KEEP) {
        if (!object->absent)
            return look_up(planner, goal);
        list_add(&planner->plan->differing, object);
        return finding_pending(goal, "missing, and drift.mode is Report");
    }
    return is_change(goal) && !was_applied ? plan_write(planner, VERB_APPLY, goal)
                                           : repair(planner, VERB_APPLY, goal);
}

static struct finding plan_not_ours(struct planner *planner, const struct goal *goal,
                                    enum claim claim)
{
    struct tracked *object = goal->object;

    if (claim == CLAIM_REFUSED) {
        planner_keep_looking(planner, goal);
        text_replace(&object->trouble, claim_refusal(planner->model, object->live));
        return (struct finding){VERDICT_FAILED, REASON_NOT_OWNED, .detail = object->trouble};
    }
    if (only_reports(planner, goal) && goal->intent == INTENT_KEEP) {
        planner_keep_looking(planner, goal);
        list_add(&planner->plan->differing, object);
        return plan_health(planner, goal, object->live);
    }

    enum verb verb = claim == CLAIM_UNMARKED ? VERB_MARK : VERB_ADOPT;
    return is_change(goal) ? plan_write(planner, verb, goal) : repair(planner, verb, goal);
}

static void verify(struct planner *planner, enum verb verb, const struct goal *goal)
{
    const struct model *model = planner->model;

    if (model->spec->suspend || is_spared_fix(planner, goal))
        return;
    if (model->now_ms < model->verify_ms)
        planner_wake_at(planner, model->verify_ms);
    else if (planner->verifications++ < VERIFICATIONS_PER_PASS)
        planner_add(planner, verb, PURPOSE_VERIFY, goal);
}

static struct finding plan_reported(struct planner *planner, const struct goal *goal, bool suspect,
                                    bool due)
{
    struct tracked *object = goal->object;

    if (suspect || object->applied_hash == 0)
        planner_add(planner, VERB_DRY_RUN, PURPOSE_LEARN, goal);
    else if (due)
        verify(planner, VERB_DRY_RUN, goal);
    if (object->differs)
        list_add(&planner->plan->differing, object);
    return plan_health(planner, goal, object->live);
}

static struct finding plan_present(struct planner *planner, const struct goal *goal)
{
    struct tracked *object = goal->object;
    const char *changed_by = goal->entry ? goal->entry->changed_by : NULL;
    bool applied = object->applied_hash == goal->item->hash;

    /* An update that was cut short has changed it, and the next has yet to reach it. To put it back
     * in between would only restart its Pods twice. */
    bool in_between =
        !is_change(goal) && changed_by && !text_equal(changed_by, goal->revision->digest.text);
    bool disturbed = object->applied_hash != 0 && object->fingerprint != object->live->fingerprint;
    bool unsure = object->applied_hash != 0 ? !applied : object->doubted;
    bool suspect = disturbed || (unsure && !in_between);
    bool due = !in_between &&
               (object->applied_hash == 0 || object->verified_epoch != planner->model->epoch);

    if (object->replace_for == goal->item->hash)
        return plan_write(planner, VERB_DELETE, goal);
    /* A rollback also has to write what it finds right, so that the ledger learns of it. */
    if (is_change(goal) && (!applied || object->differs || goal->intent == INTENT_RESTORE))
        return plan_write(planner, VERB_APPLY, goal);
    if (planner->model->spec->report_only)
        return plan_reported(planner, goal, suspect, due);
    if (suspect || object->differs || (due && object->retry))
        return repair(planner, VERB_APPLY, goal);

    object->drifted_ms = 0;
    tracked_clear_retry(object);
    if (due)
        verify(planner, VERB_APPLY, goal);
    return plan_health(planner, goal, object->live);
}

static struct finding plan_unserved(const struct goal *goal)
{
    OWNED(free) char *type = key_type(goal->item->key);
    const struct item *definition = map_get(&goal->revision->defines, type);

    if (definition && definition->action == goal->item->action)
        return finding_pending(goal, "its CustomResourceDefinition is not established yet");
    return (struct finding){VERDICT_ERRING, REASON_UNKNOWN_KIND,
                            goal->object->kind->problem->message, .cites_place = true};
}

static struct finding plan_held(struct planner *planner, const struct goal *goal)
{
    list_add(&planner->plan->held, (void *)goal->object->key);
    planner_keep_looking(planner, goal);

    /* An update cannot mend it, so it must not fail for it. */
    if (goal->intent != INTENT_KEEP)
        return FOUND_HEALTHY;
    return plan_health(planner, goal, goal->object->live);
}

static struct finding plan_seen(struct planner *planner, const struct goal *goal)
{
    const struct tracked *object = goal->object;
    bool is_job = kind_is(goal->item->rules, KIND_RUN_ONCE);
    enum claim claim = object->live ? claim_of(planner->model, goal) : CLAIM_OURS;

    if (is_job && goal->intent != INTENT_ROLL_OUT)
        return plan_job(planner, goal);
    if (object->live && object->live->held && claim != CLAIM_REFUSED)
        return plan_held(planner, goal);
    if (planner_backs_off(planner, object, goal->item->hash))
        return under_way(planner, goal);
    if (object->needs_look_up)
        return look_up(planner, goal);
    if (object->live && object->live->terminating && !(is_job && object->live->finished)) {
        planner_keep_looking(planner, goal);
        return (struct finding){VERDICT_UNHEALTHY, REASON_TERMINATING,
                                .detail = "it is being deleted, and will be created again"};
    }
    if (claim != CLAIM_OURS)
        return plan_not_ours(planner, goal, claim);
    if (is_job)
        return plan_job(planner, goal);
    if (!object->live)
        return plan_missing(planner, goal);
    if (goal->entry && spec_ignores_object(planner->model->spec, object->key))
        return plan_health(planner, goal, object->live);
    if (!goal->entry)
        return plan_write(planner, VERB_MARK, goal); /* to have it in the inventory again */
    return plan_present(planner, goal);
}

static struct finding plan_by_watch_state(struct planner *planner, const struct goal *goal)
{
    const struct kind_view *kind = goal->object->kind;
    bool is_job = kind_is(goal->item->rules, KIND_RUN_ONCE);
    bool has_run = is_job && ledger_job_succeeded(planner->model->ledger,
                                                  job_run_of(goal->revision, goal->item));

    if (goal->item->repeated)
        return (struct finding){VERDICT_FAILED, REASON_INVALID_PAYLOAD,
                                "it is in the payload twice", .cites_place = true};
    if (is_job && (has_run || goal->intent != INTENT_ROLL_OUT) && goal->object->live &&
        goal->object->live->held)
        list_add(&planner->plan->held, (void *)goal->object->key);
    if (has_run)
        return FOUND_HEALTHY;
    if (kind->watch_state == WATCH_KIND_NOT_SERVED)
        return plan_unserved(goal);
    if (kind->watch_state == WATCH_DISCOVERY_FAILED)
        return (struct finding){VERDICT_UNKNOWN, REASON_UNOBSERVED,
                                .detail = kind->problem->message};

    /* Creating can start before the watch has, as it never overwrites. A Job might end unseen. */
    if (kind->watch_state == WATCH_LISTING && !goal->object->live &&
        (goal->entry || is_job || goal->intent != INTENT_ROLL_OUT)) {
        planner->plan->listing = true;
        return (struct finding){VERDICT_UNKNOWN, REASON_UNOBSERVED, "its watch is starting",
                                .holds_wave = true};
    }

    struct finding finding = plan_seen(planner, goal);
    if (kind->watch_state == WATCH_FAILED && finding.verdict == VERDICT_HEALTHY)
        return (struct finding){VERDICT_UNKNOWN, REASON_UNOBSERVED,
                                .detail = kind->problem->message};
    return finding;
}

struct finding plan_object(struct planner *planner, const struct goal *goal)
{
    struct finding finding = plan_by_watch_state(planner, goal);

    finding.goal = *goal;
    return finding;
}
