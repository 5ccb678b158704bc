#include "evenkeel/payload/observation.h"

#include "evenkeel/base/hash.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/managed_fields.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/payload/shared_lists.h"

#include <inttypes.h>
#include <string.h>

static uint64_t hash_of_applied(const cJSON *object)
{
    const cJSON *entry = managed_fields_ours(object);
    OWNED(free) char *fields = entry ? json_print(entry) : NULL;
    OWNED(free)
    char *text = text_format("%" PRId64 " %s", json_integer(object, "metadata.generation", 0),
                             text_or(fields, ""));

    return hash_of_text(text);
}

static uint64_t fingerprint_of(const struct observation *seen, const cJSON *object)
{
    /* Some changes leave our entry as it was, such as a reordered list or a mutating webhook's
     * work. The generation shows them; where a kind has none, any write has to count. */
    bool has_generation = json_integer(object, "metadata.generation", 0) > 0;
    OWNED(free)
    char *text = text_format("%" PRIx64 " %s %s %s %d", seen->applied, seen->uid, seen->owner,
                             has_generation ? "" : seen->resource_version, seen->terminating);

    return hash_of_text(text);
}

static enum prune_policy prune_policy_of(const cJSON *object)
{
    const char *wish = object_annotation(object, ANNOTATION_PRUNE);

    if (!wish)
        return text_equal(object_annotation(object, "helm.sh/resource-policy"), "keep")
                   ? PRUNE_FORBIDDEN
                   : PRUNE_UNSET;

    /* A misspelt wish to keep something must not delete it. */
    return text_equal(wish, "true") ? PRUNE_ALLOWED : PRUNE_FORBIDDEN;
}

static bool is_scaled_by_other(const cJSON *object)
{
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, json_get(object, "metadata.managedFields"))
        if (text_equal(json_string(entry, "subresource"), "scale") &&
            !managed_fields_is_kubectl(entry))
            return true;
    return false;
}

/* Moves the strings into the same block, right after the struct. */
static struct observation *pack(struct observation seen)
{
    const char **strings[] = {
        &seen.uid,        &seen.resource_version, &seen.owner,         &seen.rival.namespace,
        &seen.rival.name, &seen.writer,           &seen.health_message};
    size_t size = sizeof seen;

    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        size += strlen(*strings[i]) + 1;

    struct observation *packed = shared_new(size);
    char *room = (char *)(packed + 1);
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
        size_t length = strlen(*strings[i]) + 1;

        *strings[i] = memcpy(room, *strings[i], length);
        room += length;
    }
    *packed = seen;
    return packed;
}

struct observation *observation_new(const struct resource *resource, const cJSON *object)
{
    OWNED(free) char *key = key_for(resource->api_version, resource->kind, NULL, "");
    health_rule judge = kind_rules_for(key)->health;
    const cJSON *ours = managed_fields_ours(object);
    struct health health =
        judge ? judge(object, resource->has_status) : (struct health){.serving = true};
    struct observation seen = {
        .resource = resource,
        .uid = text_or(json_string(object, "metadata.uid"), ""),
        .resource_version = text_or(json_string(object, "metadata.resourceVersion"), ""),
        .owner = text_or(object_annotation(object, ANNOTATION_OWNER), ""),
        .rival = rival_of(object),
        .writer = text_or(managed_fields_last_writer(object), ""),
        .health_message = health.message,
        .applied = hash_of_applied(object),
        .health = health.state,
        .prune = prune_policy_of(object),
        .serving = health.serving,
        .finished = health.finished,
        .terminating = json_string(object, "metadata.deletionTimestamp") != NULL,
        .labelled = object_label(object, LABEL_STACK) != NULL,
        .held = text_equal(object_annotation(object, ANNOTATION_HOLD), "true"),
        .replace = text_equal(object_annotation(object, ANNOTATION_REPLACE), "true"),
        .applied_by_us = ours != NULL,
        .applied_by_other = managed_fields_show_other_apply(object),
        .patched_by_us = managed_fields_show_our_patch(object),
        .we_hold_replicas = json_get(ours, "fieldsV1.f:spec.f:replicas") != NULL,
        .scaled_by_other = is_scaled_by_other(object),
        .shares_lists = shared_lists_in_use(object),
    };

    seen.fingerprint = fingerprint_of(&seen, object);
    return pack(seen);
}

bool observation_differs(const struct observation *a, const struct observation *b)
{
    return a->fingerprint != b->fingerprint || a->health != b->health || a->prune != b->prune ||
           a->serving != b->serving || a->finished != b->finished || a->held != b->held ||
           a->replace != b->replace || !text_equal(a->health_message, b->health_message);
}
