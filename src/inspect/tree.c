#include "evenkeel/inspect/tree.h"

#include "evenkeel/base/text.h"
#include "evenkeel/controller/stackset/rollout.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/plan/forecast.h"

#include <string.h>

static void set_state(cJSON *node, const char *status, const char *reason, const char *message)
{
    json_set_string(node, "status", text_or(status, "Unknown"));
    json_set_string(node, "reason", reason);
    json_set_string(node, "message", message);
}

static void copy_state(cJSON *node, const cJSON *from)
{
    set_state(node, json_string(from, "status"), json_string(from, "reason"),
              json_string(from, "message"));
}

static void describe_object(cJSON *node, const struct view *view, const struct revision *revision,
                            const struct item *item, const struct outcome *outcome)
{
    const struct observation *seen = outcome->seen;

    if (forecast_is_done(&view->model, revision, item))
        set_state(node, "True", reason_name(REASON_SUCCEEDED), "has run");
    else if (outcome->error && !api_is_not_found(outcome->error))
        set_state(node, "Unknown", reason_name(REASON_UNOBSERVED), outcome->error->message);
    else if (!seen)
        set_state(node, "False", reason_name(REASON_MISSING), "missing");
    else if (seen->health > HEALTH_PRESUMED)
        set_state(node, "False",
                  reason_name(seen->health == HEALTH_FAILED ? REASON_FAILED : REASON_NOT_HEALTHY),
                  seen->health_message);
    else
        set_state(node, "True", reason_name(REASON_HEALTHY),
                  seen->held ? "healthy, on hold" : "healthy");
}

static void add_objects(cJSON *actions, struct view *view, const struct revision *revision)
{
    struct list looks = {0};

    LIST_FOREACH (struct item, item, &revision->items)
        list_add(&looks, view_operation(view, VERB_LOOK_UP, item->key, item->api_version));
    operations_run(view->target.account, &looks);
    for (size_t i = 0; i < looks.count; i++) {
        const struct item *item = revision->items.items[i];
        OWNED(free) char *label = model_label(&view->model, item->key);
        cJSON *node = json_append_object(
            json_member(cJSON_GetArrayItem(actions, (int)item->action), "objects"));

        json_set_string(node, "name", label);
        describe_object(node, view, revision, item, &((struct operation *)looks.items[i])->outcome);
    }
    list_clear(&looks, operation_free);
}

static void add_actions(cJSON *actions, const cJSON *definitions, const cJSON *status)
{
    const cJSON *definition = NULL;

    cJSON_ArrayForEach (definition, definitions) {
        cJSON *node = json_append_object(actions);
        const cJSON *needs = json_member(definition, "needs");

        json_set_string(node, "name", json_string(definition, "name"));
        json_set(node, "needs", needs ? cJSON_Duplicate(needs, true) : cJSON_CreateArray());
        copy_state(node, json_find(json_member(status, "actions"), "name",
                                   json_string(definition, "name")));
        cJSON_AddArrayToObject(node, "objects");
    }
}

struct error *tree_of_stack(struct view *view, cJSON *tree, bool *lacks_objects)
{
    cJSON *actions = cJSON_AddArrayToObject(tree, "actions");
    const cJSON *status = json_member(view->document, "status");
    OWNED(error_free) struct error *error = view_load(view);
    const struct model *model = &view->model;
    const struct revision *revision =
        error ? NULL : (model_partial(model) ? model_partial(model) : model_completed(model));

    copy_state(tree, conditions_find(status, "Ready"));
    if (error && !api_is_forbidden(error))
        return TAKE(error);
    *lacks_objects = error != NULL;
    if (!revision) {
        add_actions(actions, json_get(view->document, "spec.actions"), status);
        return NULL;
    }
    TRY(view_revision(view, revision->digest.text, &revision));

    OWNED(cJSON_Delete) cJSON *definitions = actions_to_json(&revision->actions);
    add_actions(actions, definitions, status);
    add_objects(actions, view, revision);
    return NULL;
}

static const char *wave_of(const cJSON *member)
{
    return object_annotation(member, ANNOTATION_WAVE);
}

static int by_wave(const void *a, const void *b)
{
    int order = rollout_compare_waves(wave_of(a), wave_of(b));

    return order != 0 ? order
                      : strcmp(text_or(json_string(a, "metadata.name"), ""),
                               text_or(json_string(b, "metadata.name"), ""));
}

static cJSON *add_wave(cJSON *waves, const char *name, const cJSON *previous)
{
    cJSON *wave = json_append_object(waves);
    cJSON *needs = cJSON_AddArrayToObject(wave, "needs");

    json_set_string(wave, "name", name);
    json_set_string(wave, "status", "True");
    if (previous)
        cJSON_AddItemToArray(needs, cJSON_Duplicate(json_member(previous, "name"), false));
    cJSON_AddArrayToObject(wave, "members");
    return wave;
}

struct error *tree_of_stack_set(struct client client, const cJSON *set, cJSON *tree)
{
    const char *namespace = json_string(set, "metadata.namespace");
    OWNED(free) char *path = resource_path(&resource_stacks, namespace, NULL);
    OWNED(free)
    char *selector = text_format(LABEL_STACK_SET "=%s", json_string(set, "metadata.name"));
    OWNED(cJSON_Delete) cJSON *stacks = NULL;
    OWNED(list_done) struct list members = {0};
    cJSON *waves = cJSON_AddArrayToObject(tree, "waves");
    cJSON *wave = NULL;
    cJSON *stack = NULL;

    TRY(client_list(client, path, selector, DETAIL_FULL, &stacks));
    copy_state(tree, conditions_find(json_member(set, "status"), "Ready"));
    cJSON_ArrayForEach (stack, stacks)
        list_add(&members, stack);
    list_sort(&members, by_wave);
    LIST_FOREACH (cJSON, member, &members) {
        OWNED(free)
        char *name =
            wave_of(member) ? text_format("wave %s", wave_of(member)) : text_copy("last wave");

        if (!text_equal(json_string(wave, "name"), name))
            wave = add_wave(waves, name, wave);

        cJSON *node = json_append_object(json_member(wave, "members"));
        json_set_string(node, "name", json_string(member, "metadata.name"));
        copy_state(node, conditions_find(json_member(member, "status"), "Ready"));
        if (reason_from_name(json_string(node, "reason")) == REASON_AWAITING_APPROVAL)
            json_set_string(node, "message", "waits for its turn");
        if (!text_equal(json_string(node, "status"), "True"))
            json_set_string(wave, "status", "False");
    }
    return NULL;
}
