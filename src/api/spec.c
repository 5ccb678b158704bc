#include "evenkeel/api/spec.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/hash.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/finalizer.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/marks.h"

#include <inttypes.h>

const struct resource resource_stacks = {"evenkeel.dev/v1", "Stack", "stacks", true, true};
const struct resource resource_stack_sets = {"evenkeel.dev/v1", "StackSet", "stacksets", true,
                                             true};

static cJSON *copy_without(const cJSON *object, const char *left_out)
{
    cJSON *copy = cJSON_CreateObject();
    const cJSON *member = NULL;

    cJSON_ArrayForEach (member, object)
        if (member->string && !text_equal(member->string, left_out))
            json_set(copy, member->string, cJSON_Duplicate(member, true));
    return copy;
}

static cJSON *small_copy(const cJSON *stack)
{
    cJSON *copy = cJSON_CreateObject();

    json_set(copy, "metadata", copy_without(json_member(stack, "metadata"), "managedFields"));
    json_set(copy, "spec", copy_without(json_member(stack, "spec"), "actions"));
    json_remove(json_get(copy, "metadata.annotations"),
                "kubectl.kubernetes.io/last-applied-configuration");
    return copy;
}

static int64_t duration_or(const cJSON *settings, const char *path, int64_t default_ms)
{
    int64_t duration_ms = default_ms;

    duration_parse(json_string(settings, path), &duration_ms);
    return MAX(duration_ms, SECOND_MS);
}

/* The position of the setting among `choices`, whose first is the default. */
static unsigned choice_of(const cJSON *settings, const char *path, const char *const *choices)
{
    for (unsigned i = 0; choices[i]; i++)
        if (text_equal(json_string(settings, path), choices[i]))
            return i;
    return 0;
}

static void read_metadata(struct stack_spec *spec)
{
    const cJSON *metadata = json_member(spec->document, "metadata");

    spec->namespace = text_or(json_string(metadata, "namespace"), "");
    spec->name = text_or(json_string(metadata, "name"), "");
    spec->uid = json_string(metadata, "uid");
    spec->owner = text_format("%s/%s", spec->namespace, spec->name);
    spec->generation = json_integer(metadata, "generation", 0);
    spec->deleting = json_string(metadata, "deletionTimestamp") != NULL;
    spec->approved = object_annotation(spec->document, ANNOTATION_APPROVED);
    spec->reconcile_request = object_annotation(spec->document, ANNOTATION_RECONCILE);
    spec->refresh_request = object_annotation(spec->document, ANNOTATION_REFRESH);
    spec->has_finalizer = object_has_finalizer(spec->document);
}

static void read_settings(struct stack_spec *spec)
{
    const cJSON *settings = json_member(spec->document, "spec");

    spec->version = json_string(settings, "version");
    spec->account = text_or(json_string(settings, "serviceAccountName"), "default");
    spec->kubeconfig_secret = json_string(settings, "kubeconfig.secretRef.name");
    spec->kubeconfig_key = text_or(json_string(settings, "kubeconfig.secretRef.key"), "value");
    if (!spec->kubeconfig_secret)
        spec->user = text_format("system:serviceaccount:%s:%s", spec->namespace, spec->account);
    spec->target_namespace = text_or(json_string(settings, "targetNamespace"), spec->namespace);
    spec->interval_ms = duration_or(settings, "interval", 10 * MINUTE_MS);
    spec->suspend = json_bool(settings, "suspend", false);
    spec->adopt = choice_of(settings, "adopt", CHOICES("Unowned", "Never", "Always"));
    spec->deletion_policy =
        choice_of(settings, "deletionPolicy", CHOICES("Delete", "DeleteAll", "Orphan"));
    spec->allow_empty = json_bool(settings, "allowEmpty", false);
    spec->rollback = json_bool(settings, "onFailure.rollback", true);
    spec->retry_delay_ms = duration_or(settings, "onFailure.retryDelay", 30 * SECOND_MS);
    spec->max_attempts = json_integer(settings, "onFailure.maxAttempts", 0);
    spec->report_only = text_equal(json_string(settings, "drift.mode"), "Report");
    spec->require_approval = json_bool(settings, "requireApproval", false);
    spec->pinned_digest = text_or(json_string(settings, "pinnedDigest"), NULL);
}

struct stack_spec *spec_new(const cJSON *stack)
{
    struct stack_spec *spec = xcalloc(1, sizeof *spec);

    spec->document = small_copy(stack);
    read_metadata(spec);
    read_settings(spec);
    return spec;
}

void spec_free(struct stack_spec *spec)
{
    if (!spec)
        return;
    cJSON_Delete(spec->document);
    free(spec->owner);
    free(spec->user);
    free(spec);
}

struct trigger {
    uint64_t inputs;
    bool has_finalizer;
};

void *trigger_new(const struct resource *resource, const cJSON *object)
{
    struct trigger *trigger = shared_new(sizeof *trigger);
    OWNED(free)
    char *text =
        text_format("%s %" PRId64 " %s %s %s %s", text_or(json_string(object, "metadata.uid"), ""),
                    json_integer(object, "metadata.generation", 0),
                    text_or(json_string(object, "metadata.deletionTimestamp"), "-"),
                    text_or(object_annotation(object, ANNOTATION_APPROVED), "-"),
                    text_or(object_annotation(object, ANNOTATION_RECONCILE), "-"),
                    text_or(object_annotation(object, ANNOTATION_REFRESH), "-"));

    (void)resource;
    *trigger = (struct trigger){hash_of_text(text), object_has_finalizer(object)};
    return trigger;
}

bool trigger_fires(const void *before, const void *after)
{
    const struct trigger *old = before;
    const struct trigger *new = after;

    return !old || old->inputs != new->inputs || (old->has_finalizer && !new->has_finalizer);
}

bool spec_keeps_objects_alike(const struct stack_spec *a, const struct stack_spec *b)
{
    const cJSON *ignore_a = json_get(a->document, "spec.drift.ignore");
    const cJSON *ignore_b = json_get(b->document, "spec.drift.ignore");

    return text_equal(a->account, b->account) && a->adopt == b->adopt &&
           a->report_only == b->report_only && a->deleting == b->deleting &&
           a->deletion_policy == b->deletion_policy &&
           text_equal(a->reconcile_request, b->reconcile_request) &&
           (ignore_a == ignore_b || cJSON_Compare(ignore_a, ignore_b, true));
}

static bool allows(const cJSON *rule, const char *field, const char *value)
{
    return text_is_empty(json_string(rule, field)) || text_equal(json_string(rule, field), value);
}

static bool rule_matches(const cJSON *rule, const char *key)
{
    OWNED(free) char *kind = key_kind(key);
    OWNED(free) char *namespace = key_namespace(key);

    return allows(rule, "kind", kind) && allows(rule, "namespace", namespace) &&
           allows(rule, "name", key_name(key));
}

bool spec_ignores_object(const struct stack_spec *spec, const char *key)
{
    const cJSON *rule = NULL;

    cJSON_ArrayForEach (rule, json_get(spec->document, "spec.drift.ignore"))
        if (cJSON_GetArraySize(json_member(rule, "paths")) == 0 && rule_matches(rule, key))
            return true;
    return false;
}

void spec_ignored_paths(const struct stack_spec *spec, const char *key, struct list *pointers)
{
    const cJSON *rule = NULL;
    const cJSON *path = NULL;

    cJSON_ArrayForEach (rule, json_get(spec->document, "spec.drift.ignore"))
        if (rule_matches(rule, key))
            cJSON_ArrayForEach (path, json_member(rule, "paths"))
                if (cJSON_IsString(path))
                    list_add(pointers, path->valuestring);
}
