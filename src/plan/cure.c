#include "cure.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"
#include "grants.h"

static uint64_t bit_of(const struct item *item)
{
    return (uint64_t)1 << item->action;
}

static bool will_be_written(const struct planner *planner, const struct item *item)
{
    return item_is_a_change(planner, item) || !model_object(planner->model, item->key)->live;
}

void changes_init(struct changes *changes, const struct planner *planner)
{
    const struct model *model = planner->model;
    OWNED(map_done) struct map grants = {0};

    *changes = (struct changes){.planner = planner};
    grants_find(model->desired, model->spec, &grants);

    /* A check may be waiting for the very thing that is missing. */
    for (size_t i = 0; i < model->desired->actions.count; i++)
        if (model->desired->actions.at[i].checks)
            changes->actions_with_workloads |= (uint64_t)1 << i;
    LIST_FOREACH (struct item, item, &model->desired->items) {
        changes->has_webhooks |= kind_is(item->rules, KIND_WEBHOOK);
        if (!will_be_written(planner, item))
            continue;
        if (kind_is(item->rules, KIND_HAS_PODS | KIND_CUSTOM))
            changes->actions_with_workloads |= bit_of(item);
        if (item->phase < 0 && kind_is(item->rules, KIND_RUN_ONCE))
            changes->actions_with_hooks |= bit_of(item);
        if (kind_is(item->rules, KIND_GATE | KIND_ROLE))
            list_add(&changes->gates, item);
        changes->changes_rights |= map_has(&grants, item->key);
    }
}

void changes_done(struct changes *changes)
{
    list_done(&changes->gates);
}

/* Actions that do not wait for the item's own run beside it, and its write is retried meanwhile. */
static bool comes_in_time(const struct actions *actions, const struct item *cure,
                          const struct item *item)
{
    if (cure->action == item->action)
        return cure != item && cure->rules->wave <= item->rules->wave;
    return (actions_before(actions, cure->action) & bit_of(item)) == 0;
}

static bool schema_changes(const struct changes *changes, const struct item *item)
{
    const struct revision *desired = changes->planner->model->desired;
    OWNED(free) char *type = key_type(item->key);
    const struct item *definition = map_get(&desired->defines, type);

    return definition && will_be_written(changes->planner, definition) &&
           comes_in_time(&desired->actions, definition, item);
}

/* Admission names what stopped it: the Namespace, account, role, quota, class or policy. */
static bool gate_changes(const struct changes *changes, const struct item *item,
                         const struct error *objection)
{
    const struct actions *actions = &changes->planner->model->desired->actions;
    const char *words = text_or(json_string(objection->status, "message"), objection->message);
    OWNED(free) char *namespace = key_namespace(item->key);
    bool is_invalid = api_is_invalid(objection) || api_is_schema_mismatch(objection);

    LIST_FOREACH (struct item, gate, &changes->gates) {
        bool is_policy = gate->rules->wave == WAVE_ADMISSION;
        bool is_home =
            gate->rules->wave == WAVE_FOUNDATIONS && text_equal(key_name(gate->key), namespace);

        if ((is_policy || !is_invalid) && comes_in_time(actions, gate, item) &&
            (is_home || text_contains(words, key_name(gate->key))))
            return true;
    }
    return false;
}

bool changes_might_cure(const struct changes *changes, const struct item *item,
                        const struct error *objection)
{
    uint64_t before = actions_before(&changes->planner->model->desired->actions, item->action) |
                      (changes->actions_with_hooks & bit_of(item));

    if (api_lacks_right(objection))
        return changes->changes_rights;
    if (!api_is_refusal(objection) && !api_is_not_found(objection))
        return true; /* a webhook that does not answer has refused nothing */
    if (schema_changes(changes, item))
        return true;
    if (api_is_immutable(objection))
        return false;
    if (gate_changes(changes, item, objection))
        return true;

    /* A Job or an operator that runs first may create the namespace or the kind. */
    if (api_is_not_found(objection))
        return (changes->actions_with_workloads & before) != 0 &&
               (objection->status || kind_is(item->rules, KIND_CUSTOM));

    /* The payload's own webhook may think otherwise once it is updated. */
    return changes->has_webhooks && (changes->actions_with_workloads & before) != 0 &&
           text_contains(json_string(objection->status, "message"), "admission webhook");
}
