/* The actions of a revision, in the order of their needs, and their objects in waves. */
#include "lifecycle.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"

#define MESSAGE_LIMIT 600
#define OUTAGE_DETECTION_MS (15 * SECOND_MS)

bool item_is_a_change(const struct planner *planner, const struct item *item)
{
    const struct inventory_entry *entry = ledger_find(planner->model->ledger, item->key);
    const struct item *standing = revision_find(planner->completed, item->key);

    return !entry || entry->changed_by || !standing || standing->hash != item->hash;
}

/* Whether a rollback has yet to write the object, as opposed to waiting for its health. */
static bool is_not_restored(const struct planner *planner, const struct finding *finding)
{
    const struct goal *goal = &finding->goal;
    const struct tracked *object = goal->object;
    bool is_as_before = object->live && object->applied.manifest_hash == goal->item->hash &&
                        object->applied.fingerprint == object->live->fingerprint;

    return goal->intent == INTENT_RESTORE && finding->verdict != VERDICT_HEALTHY &&
           finding->reason != REASON_NOT_OWNED && !is_as_before &&
           lifecycle_for(goal->item->rules)->is_maintained &&
           !(object->live && spec_ignores_object(planner->model->spec, object->key));
}

struct finding plan_standing(struct planner *planner, const char *key, enum intent if_changed)
{
    const struct inventory_entry *entry = ledger_find(planner->model->ledger, key);
    const struct revision *revision = planner->completed;
    enum intent intent = INTENT_KEEP;

    if (entry && entry->changed_by) {
        const struct lifecycle *lifecycle = lifecycle_for(kind_rules_for(key));

        if (lifecycle->keep_at)
            revision = lifecycle->keep_at(planner, key);
        else
            intent = if_changed;
    }

    const struct item *item = revision_find(revision, key);
    if (!item)
        return FOUND_HEALTHY;

    struct goal goal = planner_goal(planner, intent, revision, item);
    struct finding finding = plan_object(planner, &goal);
    if (is_not_restored(planner, &finding))
        planner_note_not_undone(planner, key,
                                finding.verdict == VERDICT_PENDING ? NULL : finding.detail);
    return finding;
}

struct finding finding_unreached(const struct goal *goal)
{
    return (struct finding){VERDICT_UNREACHED, REASON_APPLYING, "not applied yet",
                            .holds_wave = true, .goal = *goal};
}

struct finding plan_maintained_in_attempt(struct planner *planner, struct goal *goal, bool is_open)
{
    if (!item_is_a_change(planner, goal->item)) {
        goal->intent = is_open ? INTENT_REQUIRE : INTENT_KEEP;
        return plan_object(planner, goal);
    }
    if (is_open ||
        (goal->entry && text_equal(goal->entry->changed_by, goal->revision->digest.text))) {
        goal->intent = INTENT_ROLL_OUT;
        return plan_object(planner, goal);
    }
    plan_standing(planner, goal->item->key, INTENT_KEEP);
    return finding_unreached(goal);
}

static struct finding plan_forward(struct planner *planner, const struct item *item, bool is_open)
{
    struct goal goal = planner_goal(planner, INTENT_KEEP, planner->partial, item);

    return lifecycle_for(item->rules)->plan_in_attempt(planner, &goal, is_open);
}

struct tally {
    struct finding worst;
    size_t as_bad; /* how many more are just as bad */
    size_t objects;
};

static void count_in(struct tally *tally, struct finding finding)
{
    bool is_worse = finding.verdict > tally->worst.verdict;

    /* Refusals become final one after another, and all are counted meanwhile. */
    if (MIN(finding.verdict, VERDICT_ERRING) == MIN(tally->worst.verdict, VERDICT_ERRING))
        tally->as_bad++;
    else if (is_worse)
        tally->as_bad = 0;
    if (is_worse)
        tally->worst = finding;
    tally->objects++;
}

static struct tally plan_waves(struct planner *planner, size_t action, bool open)
{
    const struct revision *revision = planner->plan->revision;
    struct tally tally = {0};
    enum wave wave = WAVE_FOUNDATIONS;
    bool next_wave_waits = false;
    int phase = 0;
    size_t first = 0;
    size_t end = 0;

    revision_span(revision, action, &first, &end);
    for (size_t i = first; i < end; i++) {
        const struct item *item = revision->items.items[i];
        struct finding finding = {0};

        if (item->phase != phase) {
            phase = item->phase;
            open = open && tally.worst.verdict == VERDICT_HEALTHY;
        }
        if (item->rules->wave != wave) {
            wave = item->rules->wave;
            open = open && !next_wave_waits;
        }
        if (planner->partial)
            finding = plan_forward(planner, item, open);
        else
            finding = plan_standing(planner, item->key, INTENT_RESTORE);
        next_wave_waits |= finding.holds_wave;
        count_in(&tally, finding);
    }
    return tally;
}

static char *describe(const struct planner *planner, const struct tally *tally)
{
    const struct finding *worst = &tally->worst;
    OWNED(free) char *label = model_label(planner->model, worst->goal.object->key);
    OWNED(free) char *place = item_place(worst->goal.item);
    OWNED(free) char *detail = text_one_line(worst->detail, MESSAGE_LIMIT);
    struct buffer message = {0};

    buffer_printf(&message, "%s: %s", label, detail);
    if (worst->detail_suffix)
        buffer_printf(&message, ": %s", worst->detail_suffix);
    if (worst->cites_place)
        buffer_printf(&message, " (%s)", place);
    if (tally->as_bad > 0)
        buffer_printf(&message, ", and %zu more", tally->as_bad);
    return buffer_take(&message);
}

static char *describe_success(const struct action *action, size_t objects)
{
    int checks = cJSON_GetArraySize(action->checks);
    struct buffer message = {0};

    if (objects > 0 || checks == 0)
        buffer_printf(&message, "%zu object%s %s%s", objects, objects == 1 ? "" : "s",
                      action->wait ? "healthy" : "applied", checks > 0 ? ", " : "");
    if (checks > 0)
        buffer_printf(&message, "%d check%s passed", checks, checks == 1 ? "" : "s");
    return buffer_take(&message);
}

static struct action_result result_of(const struct planner *planner, const struct action *action,
                                      const struct tally *tally)
{
    enum verdict verdict = tally->worst.verdict;

    if (verdict == VERDICT_HEALTHY)
        return (struct action_result){
            .status = TRUTH_TRUE,
            .reason = action->wait ? REASON_HEALTHY : REASON_APPLIED,
            .message = describe_success(action, tally->objects),
        };
    return (struct action_result){
        .status = verdict == VERDICT_UNKNOWN ? TRUTH_UNKNOWN : TRUTH_FALSE,
        .reason = tally->worst.reason,
        .message = describe(planner, tally),
        .failed = verdict == VERDICT_FAILED,
    };
}

/* The watch may have gone silent unnoticed, so the object is looked up before its action times out.
 * If that gets no answer, a probe has time to find an outage, which would reset the stopwatch. */
static bool timeout_is_confirmed(struct planner *planner, const struct goal *goal,
                                 int64_t expired_ms)
{
    if (!goal->object || !tracked_can_be_asked_for(goal->object))
        return true;

    const struct lookup_state *lookup = &goal->object->lookup;
    bool is_in_doubt = lookup->unanswered && lookup->last_ms >= expired_ms;
    int64_t due_ms = expired_ms + (is_in_doubt ? OUTAGE_DETECTION_MS : 0);

    if (lookup->last_ms >= due_ms)
        return true;
    if (planner->model->now_ms < due_ms) {
        planner_wake_at(planner, due_ms);
        return false;
    }
    planner_add(planner, VERB_LOOK_UP, PURPOSE_LEARN, goal);
    if (is_worth_inspecting(goal))
        planner_add(planner, VERB_INSPECT, PURPOSE_LEARN, goal);
    return false;
}

static void apply_timeout(struct planner *planner, size_t index, const struct tally *tally,
                          bool runs)
{
    struct action_result *result = &planner->plan->results[index];
    struct stopwatch *watch = model_stopwatch(planner->model, index);
    int64_t timeout_ms = planner->partial->actions.at[index].timeout_ms;
    bool waiting = runs && result->status != TRUTH_TRUE && !result->failed;

    if (!planner_time(planner, watch, waiting, timeout_ms) ||
        !timeout_is_confirmed(planner, &tally->worst.goal, watch->expired_ms))
        return;
    result->status = TRUTH_FALSE;
    result->reason = REASON_TIMED_OUT;
    result->failed = true;
    text_replace(&result->message, text_format("%s (timed out after %s)", result->message,
                                               duration_text(timeout_ms).text));
}

static const char *unmet_need(const struct plan *plan, const struct action *action)
{
    for (size_t other = 0; other < plan->revision->actions.count; other++)
        if (action_needs(action, other) && plan->results[other].status != TRUTH_TRUE)
            return plan->revision->actions.at[other].name;
    return NULL;
}

static void plan_action(struct planner *planner, size_t index)
{
    struct plan *plan = planner->plan;
    const struct action *action = &plan->revision->actions.at[index];
    const char *need = unmet_need(plan, action);

    /* A failure stops an update until its next attempt. In an install, the rest goes on. */
    bool halted = planner->completed && planner->model->ledger->failed_ms != 0;
    struct tally tally = plan_waves(planner, index, !need && !halted);

    if (need)
        plan->results[index] = (struct action_result){TRUTH_UNKNOWN, REASON_PREREQUISITE_NOT_READY,
                                                      .message = text_format("needs %s", need)};
    else
        plan->results[index] = result_of(planner, action, &tally);

    /* Other checks that hang must not make this action time out. */
    bool queued = plan_checks(planner, index, &plan->results[index]);
    if (planner->partial)
        apply_timeout(planner, index, &tally, !need && !queued);
}

/* What an update is going to drop is kept in place until the update completes. */
static void keep_leavers(struct planner *planner)
{
    MAP_FOREACH (slot, &planner->model->ledger->inventory)
        if (!revision_find(planner->partial, slot->key))
            plan_standing(planner, slot->key, INTENT_KEEP);
}

void plan_actions(struct planner *planner)
{
    struct plan *plan = planner->plan;

    plan->revision = planner->partial ? planner->partial : planner->completed;
    if (!plan->revision)
        return;
    for (size_t i = 0; i < plan->revision->actions.count; i++)
        plan_action(planner, plan->revision->actions.order[i]);
    if (planner->partial && planner->completed)
        keep_leavers(planner);
}
