/* What one wanted object needs: to be created, adopted, changed, repaired or left alone. */
#include "lifecycle.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/plan/forecast.h"
#include "prune.h"

/* A new right or schema takes a moment to reach every part of the API server. */
#define REFUSAL_PATIENCE_MS (1500)

/* An object that keeps being changed back is repaired at once 5 times, and then with a growing
 * delay. One that keeps being deleted is recreated at once 200 times, since a missing object hurts
 * more. The delay resets after ten seconds with no change. */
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

    if (object->drift.noticed_ms == 0)
        object->drift.noticed_ms =
            planner->model->alerted_ms != 0 ? planner->model->alerted_ms : now_ms;
    if (object->drift.noticed_ms - object->drift.repaired_ms > REPAIR_BACKOFF_RESET_MS)
        object->drift.repairs = 0;
    if (object->drift.repairs < immediate_repairs)
        return false;

    int64_t due_ms = object->drift.repaired_ms +
                     backoff_ms(FIRST_REPAIR_DELAY_MS, object->drift.repairs - immediate_repairs,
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
    bool was_applied = object->applied.manifest_hash == goal->item->hash;

    if (only_reports(planner, goal) && goal->intent == INTENT_KEEP) {
        if (!object->lookup.absent)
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
        text_replace(&object->inspection.trouble, claim_refusal(planner->model, object->live));
        return (struct finding){VERDICT_FAILED, REASON_NOT_OWNED,
                                .detail = object->inspection.trouble};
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

    if (suspect || object->applied.manifest_hash == 0)
        planner_add(planner, VERB_DRY_RUN, PURPOSE_LEARN, goal);
    else if (due)
        verify(planner, VERB_DRY_RUN, goal);
    if (object->drift.differs)
        list_add(&planner->plan->differing, object);
    return plan_health(planner, goal, object->live);
}

/* The reasons are checked again each time, and the delete is conditional on what was checked. */
static bool is_to_be_replaced(const struct planner *planner, const struct goal *goal)
{
    const struct tracked *object = goal->object;

    return object->replacement.manifest_hash == goal->item->hash &&
           object->replacement.fingerprint == object->live->fingerprint &&
           prune_allows_replacing(planner->model, goal->item, object->live) &&
           !only_reports(planner, goal);
}

static struct finding plan_present(struct planner *planner, const struct goal *goal)
{
    struct tracked *object = goal->object;
    const char *changed_by = goal->entry ? goal->entry->changed_by : NULL;
    bool applied = object->applied.manifest_hash == goal->item->hash;

    /* An update that was cut short has changed it, and the next has yet to reach it. To put it back
     * in between would only restart its Pods twice. */
    bool in_between =
        !is_change(goal) && changed_by && !text_equal(changed_by, goal->revision->digest.text);
    bool disturbed = object->applied.manifest_hash != 0 &&
                     object->applied.fingerprint != object->live->fingerprint;
    bool unsure = object->applied.manifest_hash != 0 ? !applied : object->drift.suspected;
    bool suspect = disturbed || (unsure && !in_between);
    bool due = !in_between && (object->applied.manifest_hash == 0 ||
                               object->applied.epoch != planner->model->epoch);

    if (is_to_be_replaced(planner, goal))
        return plan_write(planner, VERB_DELETE, goal);
    /* A rollback also has to write what it finds right, so that the ledger learns of it. */
    if (is_change(goal) && (!applied || object->drift.differs || goal->intent == INTENT_RESTORE))
        return plan_write(planner, VERB_APPLY, goal);
    if (planner->model->spec->report_only)
        return plan_reported(planner, goal, suspect, due);
    if (suspect || object->drift.differs || (due && object->retry))
        return repair(planner, VERB_APPLY, goal);

    object->drift.noticed_ms = 0;
    retry_clear(&object->retry);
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
    planner_list_if_held(planner, goal->object);
    planner_keep_looking(planner, goal);

    /* An update cannot mend it, so it must not fail for it. */
    if (goal->intent != INTENT_KEEP)
        return FOUND_HEALTHY;
    return plan_health(planner, goal, goal->object->live);
}

bool plan_preliminaries(struct planner *planner, const struct goal *goal, struct finding *finding)
{
    const struct tracked *object = goal->object;
    const struct observation *live = object->live;
    enum claim claim = live ? claim_of(planner->model, goal) : CLAIM_OURS;

    if (live && live->held && claim != CLAIM_REFUSED) {
        *finding = plan_held(planner, goal);
    } else if (planner_backs_off(planner, goal->object, goal->item->hash)) {
        *finding = under_way(planner, goal);
    } else if (object->lookup.needed) {
        *finding = look_up(planner, goal);
    } else if (live && live->terminating &&
               (!live->finished || lifecycle_for(goal->item->rules)->is_maintained)) {
        planner_keep_looking(planner, goal);
        *finding = (struct finding){VERDICT_UNHEALTHY, REASON_TERMINATING,
                                    .detail = "it is being deleted, and will be created again"};
    } else if (claim != CLAIM_OURS) {
        *finding = plan_not_ours(planner, goal, claim);
    } else {
        return false;
    }
    return true;
}

struct finding plan_maintained(struct planner *planner, const struct goal *goal)
{
    const struct tracked *object = goal->object;
    struct finding finding = {0};

    if (plan_preliminaries(planner, goal, &finding))
        return finding;
    if (!object->live)
        return plan_missing(planner, goal);
    if (goal->entry && spec_ignores_object(planner->model->spec, object->key))
        return plan_health(planner, goal, object->live);
    if (!goal->entry)
        return plan_write(planner, VERB_MARK, goal); /* to have it in the inventory again */
    return plan_present(planner, goal);
}

static struct finding await_listing(struct planner *planner)
{
    planner->plan->listing = true;
    return (struct finding){VERDICT_UNKNOWN, REASON_UNOBSERVED, "its watch is starting",
                            .holds_wave = true};
}

static struct finding plan_by_watch_state(struct planner *planner, const struct goal *goal)
{
    const struct kind_view *kind = goal->object->kind;
    const struct lifecycle *lifecycle = lifecycle_for(goal->item->rules);

    if (goal->item->repeated)
        return (struct finding){VERDICT_FAILED, REASON_INVALID_PAYLOAD,
                                "it is in the payload twice", .cites_place = true};
    if (forecast_is_done(planner->model, goal->revision, goal->item)) {
        planner_list_if_held(planner, goal->object);
        return FOUND_HEALTHY;
    }
    if (kind->watch_state == WATCH_KIND_NOT_SERVED)
        return plan_unserved(goal);
    if (kind->watch_state == WATCH_DISCOVERY_FAILED)
        return (struct finding){VERDICT_UNKNOWN, REASON_UNOBSERVED,
                                .detail = kind->problem->message};

    /* Creating can start before the watch has, as it never overwrites. A Job might end unseen. */
    if (kind->watch_state == WATCH_LISTING && !goal->object->live &&
        (goal->entry || !lifecycle->is_maintained || goal->intent != INTENT_ROLL_OUT))
        return await_listing(planner);

    /* After a restore of etcd, the summary is from before it until the list has ended. */
    struct finding finding = lifecycle->plan(planner, goal);
    if (kind->watch_state == WATCH_LISTING && finding.verdict == VERDICT_HEALTHY)
        return await_listing(planner);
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
