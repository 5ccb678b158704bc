/* What an applied object's health means for its action. */
#include "evenkeel/plan/planner.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"

/* A verdict of failure may linger from the generation before. */
#define FAILURE_PATIENCE_MS SECOND_MS

bool is_worth_inspecting(const struct goal *goal)
{
    const struct observation *live = goal->object->live;

    return live && live->health >= HEALTH_PROGRESSING &&
           kind_is(goal->item->rules, KIND_HAS_PODS | KIND_CLAIM);
}

static bool may_delete_stuck_pods(const struct model *model, const struct goal *goal)
{
    const struct observation *live = goal->object->live;

    return kind_is(goal->item->rules, KIND_STICKY_PODS) &&
           history_mode(&model->ledger->history) == MODE_UPDATING && !model->spec->suspend &&
           !live->held && text_equal(live->owner, model->spec->owner);
}

void plan_inspection(struct planner *planner, const struct goal *goal)
{
    if (!is_worth_inspecting(goal))
        return;
    if (goal->object->inspection.due_ms <= planner->model->now_ms)
        planner_add(planner, VERB_INSPECT, PURPOSE_LEARN, goal)->may_delete_stuck_pods =
            may_delete_stuck_pods(planner->model, goal);
    else
        planner_wake_at(planner, goal->object->inspection.due_ms);
}

static bool changed_within(struct planner *planner, const struct goal *goal, int64_t patience_ms)
{
    int64_t until_ms = goal->object->applied.changed_ms + patience_ms;

    if (goal->intent == INTENT_KEEP || goal->object->applied.changed_ms == 0 ||
        until_ms <= planner->model->now_ms)
        return false;
    planner_wake_at(planner, until_ms);
    return true;
}

static bool has_failed_for_good(struct planner *planner, const struct goal *goal,
                                const struct observation *seen)
{
    if (seen->health != HEALTH_FAILED || seen->finished)
        return seen->health == HEALTH_FAILED;
    /* What was broken before the update may be the very thing that the update mends. */
    if (planner->partial && goal->intent != INTENT_ROLL_OUT)
        return false;
    return !changed_within(planner, goal, FAILURE_PATIENCE_MS);
}

static bool is_awaited(const struct goal *goal)
{
    const struct item *item = goal->item;

    if (kind_is(item->rules, KIND_SCHEMA) ||
        (item->phase != 0 && kind_is(item->rules, KIND_RUN_ONCE)))
        return true;
    return goal->revision->actions.at[item->action].wait && !is_judged_by_check(goal);
}

struct finding plan_health(struct planner *planner, const struct goal *goal,
                           const struct observation *seen)
{
    struct tracked *object = goal->object;
    bool is_schema = kind_is(goal->item->rules, KIND_SCHEMA);

    if (!is_awaited(goal)) {
        /* Its Pods may still have to be got moving, and a check's message can use their reason. */
        if (goal->revision->actions.at[goal->item->action].checks)
            plan_inspection(planner, goal);
        if (seen->health <= HEALTH_PRESUMED)
            tracked_reset_inspection(object);
        return FOUND_HEALTHY;
    }
    if (seen->health == HEALTH_PRESUMED && changed_within(planner, goal, SILENCE_PATIENCE_MS))
        return (struct finding){VERDICT_UNHEALTHY, REASON_NOT_HEALTHY,
                                .detail = "its controller has not reported on it yet"};
    if (seen->health <= HEALTH_PRESUMED) {
        tracked_reset_inspection(object);
        return FOUND_HEALTHY;
    }

    plan_inspection(planner, goal);
    if (object->inspection.excused)
        return FOUND_HEALTHY;
    if (has_failed_for_good(planner, goal, seen))
        return (struct finding){VERDICT_FAILED, REASON_FAILED, seen->health_message,
                                .detail_suffix = object->inspection.trouble};
    return (struct finding){VERDICT_UNHEALTHY, REASON_NOT_HEALTHY,
                            text_or(object->inspection.trouble, seen->health_message),
                            .holds_wave = is_schema};
}
