#include "catalog.h"

#include "../support.h"

#include "evenkeel/payload/builder.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/marks.h"

static const struct resource claims = {"v1", "PersistentVolumeClaim", "claims", true, true};
static const struct resource deployments = {"apps/v1", "Deployment", "deployments", true, true};
static const struct resource jobs = {"batch/v1", "Job", "jobs", true, true};
static const struct resource widgets = {"example.com/v1", "Widget", "widgets", true, false};

const struct catalog_entry catalog[NAME_COUNT] = {
    [NAME_NAMESPACE] = {"/Namespace//annex", &resource_namespaces, NATURE_PROTECTED, NAME_NONE},
    [NAME_DEFINITION] = {"apiextensions.k8s.io/CustomResourceDefinition//widgets.example.com",
                         &resource_definitions, NATURE_PROTECTED, NAME_NONE},
    [NAME_CLAIM] = {"/PersistentVolumeClaim/shop/data", &claims, NATURE_PROTECTED, NAME_NONE},
    [NAME_SETTINGS] = {"/ConfigMap/shop/settings", &resource_config_maps, NATURE_PLAIN, NAME_NONE},
    [NAME_FLAGS] = {"/ConfigMap/shop/flags", &resource_config_maps, NATURE_PLAIN, NAME_NONE},
    [NAME_TENANT] = {"/ConfigMap/annex/tenant", &resource_config_maps, NATURE_PLAIN,
                     NAME_NAMESPACE},
    [NAME_WEB] = {"apps/Deployment/shop/web", &deployments, NATURE_WORKLOAD, NAME_NONE},
    [NAME_WORKER] = {"apps/Deployment/shop/worker", &deployments, NATURE_WORKLOAD, NAME_NONE},
    [NAME_MIGRATE] = {"batch/Job/shop/migrate", &jobs, NATURE_JOB, NAME_NONE},
    [NAME_SEED] = {"batch/Job/shop/seed", &jobs, NATURE_JOB, NAME_NONE},
    [NAME_WIDGET] = {"example.com/Widget/shop/gadget", &widgets, NATURE_PLAIN, NAME_DEFINITION},
};

enum name name_of_key(const char *key)
{
    FOR_EACH_NAME (name)
        if (text_equal(catalog[name].key, key))
            return name;
    return NAME_NONE;
}

bool is_replaceable(enum name name)
{
    return name == NAME_FLAGS || name == NAME_WORKER;
}

bool has_pods(enum name name)
{
    return catalog[name].nature == NATURE_WORKLOAD || catalog[name].nature == NATURE_JOB;
}

bool manifest_equal(const struct manifest *a, const struct manifest *b)
{
    return a->content == b->content && a->shape == b->shape && a->flaw == b->flaw &&
           a->prune == b->prune;
}

static void add_metadata(cJSON *object, enum name name, const struct manifest *manifest)
{
    OWNED(free) char *namespace = key_namespace(catalog[name].key);
    cJSON *metadata = json_ensure_object(object, "metadata");

    json_set_string(metadata, "name", key_name(catalog[name].key));
    json_set_string(metadata, "namespace", namespace);
    if (is_replaceable(name))
        json_set_string(json_ensure_object(metadata, "annotations"), ANNOTATION_REPLACE, "true");
    if (manifest->prune != PRUNE_UNSET)
        json_set_string(json_ensure_object(metadata, "annotations"), ANNOTATION_PRUNE,
                        manifest->prune == PRUNE_ALLOWED ? "true" : "false");
}

cJSON *manifest_to_json(enum name name, const struct manifest *manifest)
{
    cJSON *object = cJSON_CreateObject();
    cJSON *spec = json_ensure_object(object, "spec");

    json_set_string(object, "apiVersion", catalog[name].resource->api_version);
    json_set_string(object, "kind", catalog[name].resource->kind);
    add_metadata(object, name, manifest);
    json_set_integer(spec, "content", manifest->content);
    json_set_integer(spec, "shape", manifest->shape);
    json_set_integer(spec, "flaw", manifest->flaw);
    if (has_pods(name))
        json_set_string(json_ensure_object(json_ensure_object(spec, "selector"), "matchLabels"),
                        "app", key_name(catalog[name].key));
    if (name == NAME_DEFINITION) {
        json_set_string(spec, "group", "example.com");
        json_set_string(json_ensure_object(spec, "names"), "kind", widgets.kind);
    }
    return object;
}

struct manifest manifest_from_json(const cJSON *object)
{
    const char *prune = object_annotation(object, ANNOTATION_PRUNE);
    struct manifest manifest = {
        .content = (unsigned)json_integer(object, "spec.content", 0),
        .shape = (unsigned)json_integer(object, "spec.shape", 0),
        .flaw = (enum flaw)json_integer(object, "spec.flaw", FLAW_NONE),
    };

    if (prune)
        manifest.prune = text_equal(prune, "true") ? PRUNE_ALLOWED : PRUNE_FORBIDDEN;
    return manifest;
}

cJSON *payload_to_actions(const struct payload *payload)
{
    cJSON *actions = json_of("[{'name': 'first', 'timeout': '10s', 'source': {'objects': []}},"
                             " {'name': 'second', 'timeout': '10s', 'source': {'objects': []},"
                             "  'needs': ['first']},"
                             " {'name': 'third', 'timeout': '10s', 'source': {'objects': []},"
                             "  'needs': ['%s']}]",
                             payload->chained ? "second" : "first");

    FOR_EACH_NAME (name) {
        const struct payload_entry *entry = &payload->entries[name];
        const cJSON *action = cJSON_GetArrayItem(actions, (int)entry->action);

        if (entry->present)
            cJSON_AddItemToArray(json_get(action, "source.objects"),
                                 manifest_to_json(name, &entry->manifest));
    }
    return actions;
}

struct digest payload_digest(const struct payload *payload)
{
    OWNED(builder_free) struct builder *builder = NULL;
    OWNED(cJSON_Delete) cJSON *actions = payload_to_actions(payload);
    cJSON *object = NULL;

    assert_ok(builder_new(NULL, actions, STACK_NAMESPACE, &builder));
    for (int action = 0; action < ACTION_COUNT; action++)
        cJSON_ArrayForEach (object, json_get(cJSON_GetArrayItem(actions, action), "source.objects"))
            assert_ok(builder_add_object(builder, (unsigned)action, "payload", object));

    OWNED(revision_free) struct revision *revision = builder_finish(builder, cJSON_CreateArray());
    return revision->digest;
}
