/* Server-side apply of one manifest, for real or as a dry run. */
#include "evenkeel/apply/steps.h"
#include "evenkeel/apply/yield.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/managed_fields.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/marks.h"

#define REPLICAS "/spec/replicas"

/* No object has this version, which is that of an empty etcd. An apply that carries it conflicts
 * with any object that exists, and the server disregards it when it creates one. So a single
 * request means "create, and never overwrite". */
#define VERSION_OF_NO_OBJECT "1"

static void free_pointers(struct list *pointers)
{
    list_clear(pointers, free);
}
DEFINE_OWNED_VALUE(free_pointers)

static void strip_bookkeeping(cJSON *object)
{
    cJSON *metadata = json_member(object, "metadata");

    json_remove(metadata, "managedFields");
    json_remove(metadata, "resourceVersion");
}

/* The apply was conditional, so any new version is our doing. But that may be no more than a change
 * of who holds a field, and a dry run makes no version. Where the live object is at hand, it tells.
 */
static bool has_changed(struct operation *operation, cJSON *answer)
{
    if (!operation->seen || operation->first_error)
        return true;
    if (!operation->live)
        return !text_equal(operation->outcome.seen->resource_version,
                           operation_condition(operation));
    strip_bookkeeping(operation->live);
    strip_bookkeeping(answer);
    json_canonicalize(operation->live);
    json_canonicalize(answer);

    OWNED(free) char *before = json_print(operation->live);
    OWNED(free) char *after = json_print(answer);
    return !text_equal(before, after);
}

static void applied(struct operation *operation, struct error **error, cJSON **answer)
{
    if (*error && operation->seen && !operation->first_error && remedy_start(operation, *error)) {
        operation->first_error = TAKE(*error);
        return;
    }
    operation_conclude(operation, error, answer);
    operation->outcome.changed = operation->outcome.seen && has_changed(operation, *answer);
}

void apply_send(struct operation *operation)
{
    cJSON *metadata = json_member(operation->manifest, "metadata");

    json_set_string(metadata, "resourceVersion",
                    operation->seen ? operation_condition(operation) : VERSION_OF_NO_OBJECT);
    if (operation->seen)
        json_set_string(metadata, "uid", operation->seen->uid);

    enum detail detail = operation->live ? DETAIL_FULL : operation_detail(operation);
    struct request *request = request_new_apply(operation->path, operation->manifest, detail);
    if (operation->verb == VERB_DRY_RUN)
        request_add_query(request, "dryRun", "All");
    operation_ask(operation, request, applied);
}

static bool drops_replicas(const struct operation *operation)
{
    return operation->seen->we_hold_replicas && !json_get(operation->manifest, "spec.replicas");
}

static bool replicas_in_question(const struct operation *operation)
{
    return kind_is(operation->rules, KIND_SCALABLE) &&
           (operation->seen->scaled_by_other || drops_replicas(operation));
}

static bool is_autoscaled(const struct operation *operation, const cJSON *autoscalers)
{
    const cJSON *autoscaler = NULL;

    cJSON_ArrayForEach (autoscaler, json_member(autoscalers, "items")) {
        const cJSON *target = json_get(autoscaler, "spec.scaleTargetRef");

        if (text_equal(json_string(target, "kind"), operation->resource->kind) &&
            text_equal(json_string(target, "name"), key_name(operation->key)))
            return true;
    }
    return false;
}

static void got_autoscalers(struct operation *operation, struct error **error, cJSON **answer)
{
    const cJSON *holder = managed_fields_other_holder(operation->live, REPLICAS);
    bool scaled = text_equal(json_string(holder, "subresource"), "scale") &&
                  !managed_fields_is_kubectl(holder);
    /* The mark of a HorizontalPodAutoscaler outlives it, so that one has to be found as well. */
    bool by_built_in = text_equal(json_string(holder, "manager"), "kube-controller-manager");

    if (*error && !api_is_forbidden(*error)) {
        operation->outcome.error = TAKE(*error);
        return;
    }
    if ((scaled && (!by_built_in || *error)) ||
        ((scaled || drops_replicas(operation)) && is_autoscaled(operation, *answer)))
        yield_field(operation->manifest, operation->live, REPLICAS);
    apply_send(operation);
}

static void got_live(struct operation *operation, struct error **error, cJSON **answer)
{
    OWNED(free_pointers) struct list placeholders = {0};

    if (!operation_take_live(operation, error, answer))
        return;
    placeholders_find(operation->manifest, operation->rules, &placeholders);
    LIST_FOREACH (char, pointer, &placeholders)
        placeholder_yield(operation->manifest, operation->live, pointer);
    LIST_FOREACH (char, pointer, &operation->ignored)
        yield_field(operation->manifest, operation->live, pointer);
    marks_set(operation->manifest, operation->owner); /* whatever has been ignored */

    if (replicas_in_question(operation)) {
        OWNED(free) char *path = resource_path(&resource_autoscalers, operation->namespace, NULL);

        operation_ask(operation, request_new("GET", path, DETAIL_FULL), got_autoscalers);
    } else {
        apply_send(operation);
    }
}

static bool may_have_to_yield(const struct operation *operation)
{
    OWNED(free_pointers) struct list placeholders = {0};

    placeholders_find(operation->manifest, operation->rules, &placeholders);
    return placeholders.count + operation->ignored.count > 0 || replicas_in_question(operation);
}

void apply_start(struct operation *operation)
{
    marks_set(operation->manifest, operation->owner);
    if (!operation->resource->namespaced)
        json_remove(json_member(operation->manifest, "metadata"), "namespace");

    if (operation->seen && (operation->compares || may_have_to_yield(operation)))
        operation_ask(operation, request_new("GET", operation->path, DETAIL_FULL), got_live);
    else
        apply_send(operation);
}
