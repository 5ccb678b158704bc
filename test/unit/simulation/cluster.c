#include "cluster.h"

#include "../support.h"
#include "fields.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/marks.h"

#include <inttypes.h>

#define CONTROLLER_DELAY_MS 700

/* A restore sets the versions back. Their last two digits count the restores, so that none is given
 * out twice: no condition on a write could tell two objects of one version apart. */
#define VERSION_STEP 100

void cluster_init(struct cluster *cluster)
{
    *cluster = (struct cluster){.now_ms = HOUR_MS};
    cluster_put(cluster, &resource_namespaces, "/Namespace//" STACK_NAMESPACE,
                cJSON_CreateObject());
    cluster_put(cluster, &resource_definitions,
                "apiextensions.k8s.io/CustomResourceDefinition//stacks.evenkeel.dev",
                cJSON_CreateObject());
}

static void record_free(void *pointer)
{
    struct record *record = pointer;

    free(record->key);
    cJSON_Delete(record->json);
    free(record);
}

void cluster_done(struct cluster *cluster)
{
    map_done(&cluster->stored.records);
    list_clear(&cluster->journal, record_free);
}

void contents_copy(struct contents *to, const struct contents *from)
{
    map_done(&to->records);
    *to = *from;
    to->records = (struct map){0};
    MAP_FOREACH (slot, &from->records)
        map_put(&to->records, slot->key, slot->value);
}

static void call_controller(struct cluster *cluster, enum name name)
{
    struct object *object = &cluster->stored.objects[name];

    if (object->running || (object->exists && catalog[name].nature == NATURE_WORKLOAD))
        object->judged_ms = cluster->now_ms + CONTROLLER_DELAY_MS;
}

void cluster_restore(struct cluster *cluster, const struct contents *backup)
{
    contents_copy(&cluster->stored, backup);
    cluster->restores++;
    FOR_EACH_NAME (name)
        call_controller(cluster, name);
}

struct timestamp cluster_time(const struct cluster *cluster)
{
    return timestamp_of(EPOCH_MS + cluster->now_ms);
}

const cJSON *cluster_get(const struct cluster *cluster, const char *key)
{
    const struct record *record = map_get(&cluster->stored.records, key);

    return record ? record->json : NULL;
}

bool cluster_supports(const struct cluster *cluster, enum name name)
{
    return catalog[name].support == NAME_NONE ||
           cluster->stored.objects[catalog[name].support].exists;
}

bool cluster_serves(const struct cluster *cluster, const struct resource *resource)
{
    return !text_equal(resource->kind, catalog[NAME_WIDGET].resource->kind) ||
           cluster_supports(cluster, NAME_WIDGET);
}

static enum owner owner_of(const cJSON *json)
{
    const char *stack = object_annotation(json, ANNOTATION_OWNER);

    if (stack)
        return text_equal(stack, STACK_OWNER) ? OWNER_US : OWNER_OTHER_STACK;
    return object_annotation(json, "meta.helm.sh/release-name") ? OWNER_HELM : OWNER_NOBODY;
}

static bool has_finalizer(const cJSON *json)
{
    return cJSON_GetArraySize(json_get(json, "metadata.finalizers")) > 0;
}

static void summarize(struct cluster *cluster, enum name name, const struct record *record)
{
    struct object *object = &cluster->stored.objects[name];
    const cJSON *json = record->json;
    const cJSON *others =
        json_find(json_get(json, "metadata.managedFields"), "manager", OTHER_MANAGER);

    if (record->deleted) {
        *object = (struct object){0};
        return;
    }
    object->exists = true;
    object->version = cluster->stored.last_version;
    object->manifest = manifest_from_json(json);
    object->owner = owner_of(json);
    object->labelled = object_label(json, LABEL_STACK) != NULL;
    object->held = object_annotation(json, ANNOTATION_HOLD) != NULL;
    object->has_finalizer = has_finalizer(json);
    object->protected_by_other =
        json_member(json_get(others, "fieldsV1.f:metadata.f:annotations"), "f:" ANNOTATION_PRUNE);
    object->running = catalog[name].nature == NATURE_JOB && !json_member(json, "status");
}

static void append(struct cluster *cluster, struct record change)
{
    struct contents *stored = &cluster->stored;
    struct record *record = xmalloc(sizeof *record);
    enum name name = name_of_key(change.key);

    stored->last_version =
        (stored->last_version / VERSION_STEP + 1) * VERSION_STEP + cluster->restores;

    OWNED(free) char *version = text_format("%" PRIu64, stored->last_version);
    json_set_string(json_member(change.json, "metadata"), "resourceVersion", version);
    *record = change;
    record->previous = record->deleted ? map_remove(&stored->records, record->key)
                                       : map_put(&stored->records, record->key, record);
    list_add(&cluster->journal, record);
    if (name != NAME_NONE)
        summarize(cluster, name, record);
}

void cluster_erase(struct cluster *cluster, const char *key)
{
    const struct record *record = map_get(&cluster->stored.records, key);
    enum name name = name_of_key(key);

    if (!record)
        return;
    FOR_EACH_NAME (dependent)
        if (name != NAME_NONE && catalog[dependent].support == name)
            cluster_erase(cluster, catalog[dependent].key);
    append(cluster, (struct record){text_copy(key), record->resource,
                                    cJSON_Duplicate(record->json, true), .deleted = true});
}

static void initialize(struct cluster *cluster, const struct resource *resource, const char *key,
                       cJSON *object)
{
    OWNED(free) char *uid = text_format("uid-%u", ++cluster->uids);
    OWNED(free) char *namespace = key_namespace(key);
    cJSON *metadata = json_ensure_object(object, "metadata");

    json_set_string(object, "apiVersion", resource->api_version);
    json_set_string(object, "kind", resource->kind);
    json_set_string(metadata, "namespace", namespace);
    json_set_string(metadata, "name", key_name(key));
    json_set_string(metadata, "uid", uid);
    if (name_of_key(key) == NAME_CLAIM)
        json_set(object, "status", json_of("{'phase': 'Bound'}"));
    if (name_of_key(key) == NAME_DEFINITION)
        json_set(object, "status",
                 json_of("{'conditions': [{'type': 'Established', 'status': 'True'}]}"));
}

/* As on a real server, only some built-in kinds have one. */
static void advance_generation(const struct resource *resource, cJSON *object)
{
    if (!text_equal(resource->api_version, "v1"))
        json_set_integer(json_member(object, "metadata"), "generation",
                         json_integer(object, "metadata.generation", 0) + 1);
}

/* cJSON_Compare() compares each level twice, which takes too long for a deep object. */
static bool is_identical(const cJSON *a, const cJSON *b)
{
    const cJSON *member = NULL;

    if (!a || !b)
        return a == b;
    if (!cJSON_IsObject(a) || !cJSON_IsObject(b))
        return cJSON_Compare(a, b, true);
    cJSON_ArrayForEach (member, a)
        if (!is_identical(member, json_member(b, member->string)))
            return false;
    return cJSON_GetArraySize(a) == cJSON_GetArraySize(b);
}

const cJSON *cluster_put(struct cluster *cluster, const struct resource *resource, const char *key,
                         cJSON *object)
{
    const cJSON *before = cluster_get(cluster, key);
    bool has_new_spec = !is_identical(json_member(before, "spec"), json_member(object, "spec"));

    if (!has_new_spec && is_identical(before, object)) {
        cJSON_Delete(object);
        return before;
    }
    if (!before)
        initialize(cluster, resource, key, object);
    if (has_new_spec)
        advance_generation(resource, object);
    append(cluster, (struct record){text_copy(key), resource, .json = object});
    if (has_new_spec && name_of_key(key) != NAME_NONE)
        call_controller(cluster, name_of_key(key));
    if (json_string(object, "metadata.deletionTimestamp") && !has_finalizer(object))
        cluster_erase(cluster, key);
    return object;
}

void cluster_delete(struct cluster *cluster, const char *key)
{
    const struct record *record = map_get(&cluster->stored.records, key);

    if (!record || !has_finalizer(record->json)) {
        cluster_erase(cluster, key);
    } else if (!json_string(record->json, "metadata.deletionTimestamp")) {
        cJSON *object = cJSON_Duplicate(record->json, true);

        json_set_string(json_member(object, "metadata"), "deletionTimestamp",
                        cluster_time(cluster).text);
        advance_generation(record->resource, object);
        cluster_put(cluster, record->resource, key, object);
    }
}

void cluster_patch(struct cluster *cluster, enum name name, cJSON *patch)
{
    const cJSON *before = cluster_get(cluster, catalog[name].key);
    cJSON *after = before ? cJSON_Duplicate(before, true) : cJSON_CreateObject();

    merge_patch(after, patch);
    cJSON_Delete(patch);
    fields_record_update(after, before, OTHER_MANAGER, cluster_time(cluster).text);
    cluster_put(cluster, catalog[name].resource, catalog[name].key, after);
}

void cluster_set_sick(struct cluster *cluster, enum name name, bool sick)
{
    cluster->sickens[name] = sick;
    call_controller(cluster, name);
}

static cJSON *workload_status(const cJSON *workload, enum flaw flaw, bool sick)
{
    return json_of("{'observedGeneration': %" PRId64 ", 'replicas': 1, 'updatedReplicas': 1,"
                   " 'availableReplicas': %d, 'conditions': [{'type': 'Progressing',"
                   " 'reason': '%s'}]}",
                   json_integer(workload, "metadata.generation", 0),
                   flaw != FLAW_CRASHES && flaw != FLAW_NEVER_READY && !sick,
                   flaw == FLAW_CRASHES ? "ProgressDeadlineExceeded" : "ReplicaSetUpdated");
}

/* NULL while the Job runs. */
static cJSON *run_job(struct cluster *cluster, enum name name)
{
    const struct manifest *manifest = &cluster->stored.objects[name].manifest;
    bool fails = manifest->flaw == FLAW_CRASHES || cluster->sickens[name];

    if (!fails && manifest->flaw == FLAW_NEVER_READY)
        return NULL;
    if (!fails)
        cluster->stored.job_successes[name] |= 1U << manifest->content;
    return json_of("{'conditions': [{'type': '%s', 'status': 'True'}]}",
                   fails ? "Failed" : "Complete");
}

static void judge(struct cluster *cluster, enum name name)
{
    struct object *object = &cluster->stored.objects[name];
    const cJSON *before = cluster_get(cluster, catalog[name].key);
    cJSON *status = catalog[name].nature == NATURE_JOB
                        ? run_job(cluster, name)
                        : workload_status(before, object->manifest.flaw, cluster->sickens[name]);

    object->judged_ms = 0;
    if (!status)
        return;

    cJSON *after = cJSON_Duplicate(before, true);
    json_set(after, "status", status);
    cluster_put(cluster, catalog[name].resource, catalog[name].key, after);
}

int64_t cluster_run_controllers(struct cluster *cluster)
{
    int64_t next_ms = NEVER_MS;

    FOR_EACH_NAME (name) {
        int64_t due_ms = cluster->stored.objects[name].judged_ms;

        if (due_ms > cluster->now_ms)
            next_ms = MIN(next_ms, due_ms);
        else if (due_ms != 0)
            judge(cluster, name);
    }
    return next_ms;
}
