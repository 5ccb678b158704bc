#include "evenkeel/plan/status.h"

#include "evenkeel/base/text.h"
#include "evenkeel/plan/forecast.h"
#include "gates.h"
#include "transition.h"

/* Thousands of objects may be concerned, and a status has to stay small. */
#define NAMES_LISTED 20
#define MESSAGE_LIMIT 1024

static const char *const truth_names[] = {"Unknown", "False", "True"};

static cJSON *revision_summary(const struct revision *revision)
{
    cJSON *summary = cJSON_CreateObject();
    const cJSON *source = NULL;

    json_set_string(summary, "version", revision->version);
    json_set_string(summary, "digest", revision->digest.text);
    if (cJSON_GetArraySize(revision->sources) > 0)
        cJSON_AddArrayToObject(summary, "sources");
    cJSON_ArrayForEach (source, revision->sources) {
        cJSON *shown = json_append_object(json_member(summary, "sources"));

        for (const char *const *name = CHOICES("action", "digest", "commit", "version", "values");
             *name; name++)
            json_set_string(shown, *name, json_string(source, *name));
    }
    return summary;
}

static void add_actions(cJSON *status, const struct plan *plan)
{
    cJSON *actions = cJSON_AddArrayToObject(status, "actions");
    size_t ready = 0;

    for (size_t i = 0; i < plan->revision->actions.count; i++) {
        const struct action_result *result = &plan->results[i];
        OWNED(free) char *message = text_one_line(result->message, MESSAGE_LIMIT);
        cJSON *action = json_append_object(actions);

        json_set_string(action, "name", plan->revision->actions.at[i].name);
        json_set_string(action, "status", truth_names[result->status]);
        json_set_string(action, "reason", reason_name(result->reason));
        json_set_string(action, "message", message);
        ready += result->status == TRUTH_TRUE;
    }

    OWNED(free) char *fraction = text_format("%zu/%zu", ready, plan->revision->actions.count);
    json_set_string(status, "actionsReady", fraction);
    json_set_integer(status, "objectCount", (int64_t)plan->revision->items.count);
}

/* Counts an object in `{count, objects}`, and names it if it is among the first. */
static void tally_object(const struct model *model, cJSON *tally, const char *key)
{
    int64_t count = json_integer(tally, "count", 0);

    json_set_integer(tally, "count", count + 1);
    if (count == 0)
        cJSON_AddArrayToObject(tally, "objects");
    if (count < NAMES_LISTED) {
        OWNED(free) char *label = model_label(model, key);

        cJSON_AddItemToArray(json_member(tally, "objects"), cJSON_CreateString(label));
    }
}

static cJSON *new_tally(cJSON *parent, const char *name)
{
    cJSON *tally = json_ensure_object(parent, name);

    json_set_integer(tally, "count", 0);
    return tally;
}

static void add_plan(cJSON *status, struct model *model)
{
    const struct revision *completed = model_completed(model);
    cJSON *plan = json_ensure_object(status, "plan");
    cJSON *create = new_tally(plan, "create");
    cJSON *change = new_tally(plan, "change");
    cJSON *delete = new_tally(plan, "delete");

    LIST_FOREACH (struct item, item, &model->desired->items) {
        const struct item *standing = revision_find(completed, item->key);
        const struct inventory_entry *entry = ledger_find(model->ledger, item->key);
        const struct observation *live = model_object(model, item->key)->live;
        bool same = standing && standing->hash == item->hash && !item->every_revision;
        bool replaced = model_object(model, item->key)->dry_run.would_replace;

        if (forecast_leaves_alone(model, model->desired, item, live))
            continue;
        if (replaced)
            tally_object(model, delete, item->key);
        if (replaced || !live)
            tally_object(model, create, item->key);
        else if (!same || !entry || entry->changed_by)
            tally_object(model, change, item->key);
    }
    MAP_FOREACH (slot, &model->ledger->inventory)
        if (!revision_find(model->desired, slot->key) &&
            forecast_removal(model, slot->key, model_object(model, slot->key)->live) ==
                FORECAST_PRUNED)
            tally_object(model, delete, slot->key);
}

static void add_drift(cJSON *status, const struct model *model, const struct plan *plan)
{
    cJSON *drift = json_ensure_object(status, "drift");

    json_set_integer(drift, "repairs", model->repairs);
    if (model->last_repair)
        json_set(drift, "last", cJSON_Duplicate(model->last_repair, true));
    LIST_FOREACH (char, key, &plan->held)
        tally_object(model, json_ensure_object(drift, "held"), key);
    LIST_FOREACH (struct tracked, object, &plan->differing)
        tally_object(model, json_ensure_object(drift, "differing"), object->key);
}

static void add_next_attempt(cJSON *status, const struct model *model)
{
    int64_t wall_ms = transition_next_attempt_ms(model);

    if (model->preflight.state == PREFLIGHT_REFUSED)
        wall_ms = model->preflight.ended_wall_ms +
                  (preflight_retry_ms(model) - model->preflight.ended_ms);
    if (wall_ms != NEVER_MS && !model->spec->suspend && !model->spec->deleting)
        json_set_string(status, "nextAttemptTime", timestamp_of(wall_ms).text);
}

/* An echo says that the status is about the sources as they were after the request, or later. */
static void answer_refresh(cJSON *status, const struct model *model, const cJSON *previous)
{
    const char *handled = json_string(previous, "lastHandledRefresh");
    const char *request = model->spec->refresh_request;
    bool pending = model->refreshing && request && !text_equal(request, handled);

    json_set_string(status, "lastHandledRefresh", pending ? handled : request);
    if (pending)
        json_set(status, "refreshing", cJSON_CreateTrue());
}

/* Nothing is being looked at, and the status says why. After a restart `desired` is trusted for the
 * generation and the refresh that the status names, so it cannot be carried over to later ones. */
static cJSON *copy_as_it_stands(const struct model *model, const cJSON *previous)
{
    cJSON *status = previous ? cJSON_Duplicate(previous, true) : cJSON_CreateObject();
    const char *refresh = model->spec->refresh_request;

    if (json_integer(previous, "observedGeneration", -1) != model->spec->generation ||
        (refresh && !text_equal(refresh, json_string(previous, "lastHandledRefresh")))) {
        json_remove(status, "desired");
        json_remove(status, "plan");
    }
    json_remove(status, "refreshing");
    json_set_string(status, "lastHandledRefresh", model->spec->refresh_request);
    json_set_integer(status, "observedGeneration", model->spec->generation);
    return status;
}

cJSON *status_build(struct model *model, const struct plan *plan, const cJSON *previous)
{
    const struct ledger *ledger = model->ledger;
    cJSON *status = cJSON_CreateObject();

    json_set_integer(status, "observedGeneration", model->spec->generation);
    json_set_string(status, "mode", mode_name(history_mode(&ledger->history)));
    json_set_string(status, "lastHandledReconcile", ledger->handled_request);
    if (model->desired)
        json_set(status, "desired", revision_summary(model->desired));
    if (model_completed(model))
        json_set(status, "completed", revision_summary(model_completed(model)));
    if (plan->revision)
        add_actions(status, plan);
    if (ledger->history.count > 0)
        json_set(status, "history", history_to_json(&ledger->history));
    if (model->desired && gate_awaits_approval(model) && !model->spec->deleting)
        add_plan(status, model);
    answer_refresh(status, model, previous);
    add_next_attempt(status, model);
    add_drift(status, model, plan);
    json_set(status, "conditions", conditions_build(model, plan, previous));
    return status;
}

cJSON *status_blocked(const struct model *model, enum reason reason, const char *message,
                      const cJSON *previous)
{
    cJSON *status = copy_as_it_stands(model, previous);

    json_set(status, "conditions", conditions_blocked(model, reason, message, previous));
    return status;
}

cJSON *status_cut_off(const struct model *model, const struct obstacle *obstacle,
                      const cJSON *previous)
{
    cJSON *status = copy_as_it_stands(model, previous);
    OWNED(free)
    char *fraction = text_format("0/%d", cJSON_GetArraySize(json_member(status, "actions")));
    cJSON *action = NULL;

    cJSON_ArrayForEach (action, json_member(status, "actions")) {
        json_set_string(action, "status", truth_names[TRUTH_UNKNOWN]);
        json_set_string(action, "reason", reason_name(obstacle->reason));
        json_set_string(action, "message", "its cluster cannot be asked");
        json_set_string(status, "actionsReady", fraction);
    }
    json_set(status, "conditions", conditions_cut_off(model, obstacle, previous));
    return status;
}
