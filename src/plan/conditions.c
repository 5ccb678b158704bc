/* Ready, Available, Progressing and Stalled, each with its reason in one line. */
#include "evenkeel/plan/status.h"

#include "evenkeel/base/text.h"
#include "gates.h"
#include "transition.h"

#include <inttypes.h>

#define HOW_TO_ORPHAN "to leave what remains, set spec.deletionPolicy to Orphan"

static struct condition readiness_in_deletion(const struct plan *plan)
{
    if (!plan->removal.reason)
        return condition_new(false, REASON_DELETING, "%zu objects are left to remove",
                             plan->removals_left);
    return condition_new(false, plan->removal.reason, "%s; " HOW_TO_ORPHAN, plan->removal.message);
}

static struct condition why_not_started(const struct model *model)
{
    struct obstacle obstacle = gates_first_closed(model).obstacle;

    if (obstacle.reason == REASON_NONE && model->desired)
        return condition_new(false, REASON_APPLYING, "%s is about to start",
                             model->desired->version);
    return (struct condition){"False", obstacle.reason, obstacle.message};
}

static struct condition readiness_in_rollback(const struct history_entry *newest,
                                              const struct plan *plan)
{
    const char *failure = text_or(newest->message, "it failed");

    if (plan->undo_problem)
        return condition_new(false, REASON_ROLLING_BACK,
                             "%s is rolling back, but cannot undo %s; it failed with: %s",
                             newest->version, plan->undo_problem, failure);
    return condition_new(false, REASON_ROLLING_BACK, "%s is rolling back: %s", newest->version,
                         failure);
}

static struct condition readiness_of_actions(const struct model *model, const struct plan *plan)
{
    const struct history_entry *newest = history_newest(&model->ledger->history);
    const char *name = NULL;
    const struct action_result *trouble = plan_first_trouble(plan, &name);
    const char *suspended = model->spec->suspend ? " (suspended)" : "";

    if (trouble && model->ledger->failed_ms != 0 && newest->state == HISTORY_PARTIAL &&
        !trouble->failed && model_completed(model))
        return condition_new(false, REASON_FAILED, "%s failed: %s", newest->version,
                             text_or(newest->message, ""));
    if (trouble)
        return condition_new(false, trouble->reason, "action %s: %s%s", name, trouble->message,
                             suspended);
    if (newest->state == HISTORY_PARTIAL)
        return condition_new(false, REASON_SUSPENDED, "%s completes when the Stack is resumed",
                             newest->version);
    if (plan->removal.reason == REASON_DELETE_FAILED)
        return condition_new(true, REASON_READY, "%s is in place, but cannot prune %s",
                             plan->revision->version, plan->removal.message);
    if (plan->differing.count > 0)
        return condition_new(true, REASON_READY, "%s is healthy, but has drifted: see status.drift",
                             plan->revision->version);
    return condition_new(true, REASON_READY, "%s is in place%s", plan->revision->version,
                         suspended);
}

static struct condition readiness(const struct model *model, const struct plan *plan)
{
    const struct history_entry *newest = history_newest(&model->ledger->history);

    if (model->spec->deleting)
        return readiness_in_deletion(plan);
    if (history_completed(&model->ledger->history) && !model_completed(model))
        return condition_new(false, REASON_STATE_LOST,
                             "the stored revision %s is lost, so nothing is maintained%s%s",
                             history_completed(&model->ledger->history)->version,
                             model->desired ? "" : ", and there is no other: ",
                             text_or(model->unresolved.message, ""));
    if (!model->desired || model_waits_for_storage(model))
        return why_not_started(model);
    if (history_newest_is(&model->ledger->history, HISTORY_ROLLING_BACK) &&
        (transition_desires_newest(model) || transition_has_arrived(model)))
        return readiness_in_rollback(newest, plan);
    if (plan->revision != model->desired ||
        (!transition_has_arrived(model) && !model_partial(model)))
        return why_not_started(model);
    return readiness_of_actions(model, plan);
}

static struct condition availability(struct model *model)
{
    const struct revision *completed = model_completed(model);

    if (!completed)
        return condition_new(false, REASON_NOTHING_COMPLETED, "no revision has completed yet");
    LIST_FOREACH (struct item, item, &completed->items) {
        if (!kind_is(item->rules, KIND_HAS_PODS) || kind_is(item->rules, KIND_RUN_ONCE) ||
            !completed->actions.at[item->action].wait)
            continue;

        const struct observation *live = model_object(model, item->key)->live;
        if (!live || !live->serving) {
            OWNED(free) char *label = model_label(model, item->key);

            return condition_new(false, REASON_NOT_SERVING, "%s has no Pod available", label);
        }
    }
    return condition_new(true, REASON_SERVING, "the workloads are serving");
}

static struct condition progress(const struct model *model)
{
    struct history *history = &model->ledger->history;
    const struct history_entry *newest = history_newest(history);

    if (history_mode(history) == MODE_INITIALIZING)
        return condition_new(true, REASON_INITIALIZING, "installing %s",
                             newest ? newest->version : "has not begun");
    if (newest->state == HISTORY_PARTIAL)
        return condition_new(true, REASON_UPDATING, "updating to %s", newest->version);
    if (newest->state == HISTORY_ROLLING_BACK)
        return condition_new(true, REASON_ROLLING_BACK, "rolling back to %s",
                             history_completed(history)->version);
    return condition_new(false, REASON_RECONCILING, "maintaining %s",
                         history_completed(history)->version);
}

static struct condition stall(const struct model *model)
{
    if (!model->desired && model->unresolved.reason == REASON_INVALID_SPEC)
        return condition_new(true, REASON_INVALID_SPEC, "%s", model->unresolved.message);
    if (model->desired && transition_is_exhausted(model))
        return condition_new(true, REASON_MAX_ATTEMPTS_REACHED,
                             "%s has failed %" PRId64
                             " times: change it, or set the annotation " ANNOTATION_RECONCILE
                             " to a new value",
                             model->desired->version, model->ledger->failures);
    return condition_new(false, REASON_NOT_STALLED, "%s", "");
}

static struct conditions start(const struct model *model, const cJSON *previous)
{
    return (struct conditions){cJSON_CreateArray(), previous, model->spec->generation,
                               model->wall_ms};
}

cJSON *conditions_build(struct model *model, const struct plan *plan, const cJSON *previous)
{
    struct conditions conditions = start(model, previous);

    conditions_add(&conditions, "Ready", readiness(model, plan));
    conditions_add(&conditions, "Available", availability(model));
    conditions_add(&conditions, "Progressing", progress(model));
    conditions_add(&conditions, "Stalled", stall(model));
    return conditions.array;
}

static struct condition blocked(const struct model *model, enum reason reason, const char *message)
{
    return condition_new(false, reason, "%s%s", message,
                         model->spec->deleting ? "; " HOW_TO_ORPHAN : "");
}

static cJSON *with_the_rest_as_before(const struct conditions *conditions)
{
    const cJSON *known = NULL;

    cJSON_ArrayForEach (known, json_member(conditions->previous, "conditions"))
        if (!json_find(conditions->array, "type", json_string(known, "type")))
            cJSON_AddItemToArray(conditions->array, cJSON_Duplicate(known, true));
    return conditions->array;
}

cJSON *conditions_blocked(const struct model *model, enum reason reason, const char *message,
                          const cJSON *previous)
{
    struct conditions conditions = start(model, previous);

    conditions_add(&conditions, "Ready", blocked(model, reason, message));
    return with_the_rest_as_before(&conditions);
}

cJSON *conditions_cut_off(const struct model *model, const struct obstacle *obstacle,
                          const cJSON *previous)
{
    struct conditions conditions = start(model, previous);

    for (const char *const *type = CHOICES("Ready", "Available"); *type; type++) {
        struct condition unknown = blocked(model, obstacle->reason, obstacle->message);

        unknown.status = "Unknown";
        conditions_add(&conditions, *type, unknown);
    }
    return with_the_rest_as_before(&conditions);
}
