/* Ready, Available, Progressing and Stalled, each with its reason in one line. */
#include "evenkeel/plan/status.h"

#include "evenkeel/base/text.h"
#include "evenkeel/plan/transition.h"

#include <inttypes.h>

#define HOW_TO_ORPHAN "to leave what remains, set spec.deletionPolicy to Orphan"

static struct statement readiness_in_deletion(const struct plan *plan)
{
    if (!plan->removal.reason)
        return say(false, "Deleting", "%zu objects are left to remove", plan->removals_left);
    return say(false, plan->removal.reason, "%s; " HOW_TO_ORPHAN, plan->removal.message);
}

/* What keeps the desired revision from starting, or from starting again. */
static struct statement why_not_started(const struct model *model)
{
    const struct history_entry *newest = history_newest(&model->ledger->history);
    const struct revision *desired = model->desired;

    if (model->preflight.refusal)
        return say(false, "PreflightFailed", "%s was refused: %s", desired->version,
                   model->preflight.refusal);
    if (transition_awaits_approval(model))
        return say(false, "AwaitingApproval",
                   "%s awaits approval: annotate the Stack " ANNOTATION_APPROVED "=%s",
                   desired->version, desired->digest.text);
    if (newest && text_equal(newest->digest.text, desired->digest.text))
        return say(false, "RolledBack", "%s rolled back: %s", newest->version,
                   text_or(newest->message, "it failed"));
    if (model->spec->suspend)
        return say(false, "Suspended", "%s waits until the Stack is resumed", desired->version);
    return say(false, "Preflight", "%s is being tried as a dry run", desired->version);
}

static struct statement readiness_of_actions(const struct model *model, const struct plan *plan)
{
    const struct history_entry *newest = history_newest(&model->ledger->history);
    const char *name = NULL;
    const struct action_result *trouble = plan_first_trouble(plan, &name);
    const char *suspended = model->spec->suspend ? " (suspended)" : "";

    if (trouble && model->ledger->failed_ms != 0 && newest->state == HISTORY_PARTIAL &&
        !trouble->failed && model_completed(model))
        return say(false, "Failed", "%s failed: %s", newest->version, text_or(newest->message, ""));
    if (trouble)
        return say(false, trouble->reason, "action %s: %s%s", name, trouble->message, suspended);
    if (newest->state == HISTORY_PARTIAL)
        return say(false, "Suspended", "%s completes when the Stack is resumed", newest->version);
    if (text_equal(plan->removal.reason, "DeleteFailed"))
        return say(true, "Ready", "%s is in place, but cannot prune %s", plan->revision->version,
                   plan->removal.message);
    if (plan->differing.count > 0)
        return say(true, "Ready", "%s is healthy, but has drifted: see status.drift",
                   plan->revision->version);
    return say(true, "Ready", "%s is in place%s", plan->revision->version, suspended);
}

static struct statement readiness(const struct model *model, const struct plan *plan)
{
    const struct history_entry *newest = history_newest(&model->ledger->history);

    if (model->spec->deleting)
        return readiness_in_deletion(plan);
    if (history_completed(&model->ledger->history) && !model_completed(model))
        return say(false, "StateLost",
                   "the stored revision %s is lost, so nothing is maintained%s%s",
                   history_completed(&model->ledger->history)->version,
                   model->desired ? "" : ", and there is no other: ",
                   text_or(model->unresolved.message, ""));
    if (!model->desired)
        return say(false, model->unresolved.reason, "%s", model->unresolved.message);

    bool desires_newest = newest && text_equal(newest->digest.text, model->desired->digest.text);
    if (newest && newest->state == HISTORY_ROLLING_BACK &&
        (desires_newest || transition_has_arrived(model)))
        return say(false, "RollingBack", "%s is rolling back: %s", newest->version,
                   text_or(newest->message, "it failed"));
    if (plan->revision != model->desired ||
        (!transition_has_arrived(model) && !model_partial(model)))
        return why_not_started(model);
    return readiness_of_actions(model, plan);
}

static struct statement availability(struct model *model)
{
    const struct revision *completed = model_completed(model);

    if (!completed)
        return say(false, "NothingCompleted", "no revision has completed yet");
    LIST_FOREACH (struct item, item, &completed->items) {
        if (!kind_is(item->rules, KIND_HAS_PODS) || kind_is(item->rules, KIND_RUN_ONCE) ||
            !completed->actions.at[item->action].wait)
            continue;

        const struct observation *live = model_object(model, item->key)->live;
        if (!live || !live->serving) {
            OWNED(free) char *label = model_label(model, item->key);

            return say(false, "NotServing", "%s has no Pod available", label);
        }
    }
    return say(true, "Serving", "the workloads are serving");
}

static struct statement progress(const struct model *model)
{
    struct history *history = &model->ledger->history;
    const struct history_entry *newest = history_newest(history);

    if (history_mode(history) == MODE_INITIALIZING)
        return say(true, "Initializing", "installing %s",
                   newest ? newest->version : "has not begun");
    if (newest->state == HISTORY_PARTIAL)
        return say(true, "Updating", "updating to %s", newest->version);
    if (newest->state == HISTORY_ROLLING_BACK)
        return say(true, "RollingBack", "rolling back to %s", history_completed(history)->version);
    return say(false, "Reconciling", "maintaining %s", history_completed(history)->version);
}

static struct statement stall(const struct model *model)
{
    if (!model->desired && text_equal(model->unresolved.reason, "InvalidSpec"))
        return say(true, "InvalidSpec", "%s", model->unresolved.message);
    if (model->desired && transition_is_exhausted(model))
        return say(true, "MaxAttemptsReached",
                   "%s has failed %" PRId64
                   " times: change it, or set the annotation " ANNOTATION_RECONCILE
                   " to a new value",
                   model->desired->version, model->ledger->failures);
    return say(false, "NotStalled", "%s", "");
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

static struct statement blocked(const struct model *model, const char *reason, const char *message)
{
    return say(false, reason, "%s%s", message, model->spec->deleting ? "; " HOW_TO_ORPHAN : "");
}

static cJSON *with_the_rest_as_before(const struct conditions *conditions)
{
    const cJSON *known = NULL;

    cJSON_ArrayForEach (known, json_member(conditions->previous, "conditions"))
        if (!json_find(conditions->array, "type", json_string(known, "type")))
            cJSON_AddItemToArray(conditions->array, cJSON_Duplicate(known, true));
    return conditions->array;
}

cJSON *conditions_blocked(const struct model *model, const char *reason, const char *message,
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
        struct statement unknown = blocked(model, obstacle->reason, obstacle->message);

        unknown.status = "Unknown";
        conditions_add(&conditions, *type, unknown);
    }
    return with_the_rest_as_before(&conditions);
}
