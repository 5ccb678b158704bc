/* Looking an object up, marking it, letting go of it and deleting it. */
#include "steps.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/managed_fields.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/payload/shared_lists.h"

/* Those whose manifests ours replaces. Any other manager's fields stay its own. */
#define FORMER_MANAGERS                                                                            \
    CHOICES("kubectl-client-side-apply", "kubectl", "before-first-apply", "helm")

static void conclude_or_gone(struct operation *operation, struct error **error, cJSON **answer)
{
    /* A 404 that names no object is about the API version, and the object may well be there. */
    if (*error && api_is_not_found(*error) && json_string((*error)->status, "details.name"))
        operation->outcome.gone = true;
    else
        operation_conclude(operation, error, answer);
}

void look_up_start(struct operation *operation)
{
    operation_ask(operation, request_new("GET", operation->path, operation_detail(operation)),
                  conclude_or_gone);
}

static void mark_live(struct operation *operation, struct error **error, cJSON **answer)
{
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateObject();

    if (!operation_take_live(operation, error, answer))
        return;
    marks_set(patch, operation->owner);
    if (operation->verb == VERB_ADOPT)
        json_set(json_member(patch, "metadata"), "managedFields",
                 managed_fields_absorb(operation->live, FORMER_MANAGERS,
                                       operation->resource->api_version));
    operation_ask_to_patch(operation, patch, operation_detail(operation), operation_conclude);
}

void mark_start(struct operation *operation)
{
    operation_ask(operation, request_new("GET", operation->path, DETAIL_METADATA), mark_live);
}

void release_start(struct operation *operation)
{
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateObject();
    cJSON *metadata = json_ensure_object(patch, "metadata");

    cJSON_AddNullToObject(json_ensure_object(metadata, "labels"), LABEL_STACK);
    cJSON_AddNullToObject(json_ensure_object(metadata, "annotations"), ANNOTATION_OWNER);
    cJSON_AddNullToObject(json_member(metadata, "annotations"), ANNOTATION_KEPT_ENTRIES);
    operation_ask_to_patch(operation, patch, operation_detail(operation), conclude_or_gone);
}

static void deleted(struct operation *operation, struct error **error, cJSON **answer)
{
    /* The answer is a Status or the object. Only a deletionTimestamp says that it lingers. */
    if (!*error && !json_string(*answer, "metadata.deletionTimestamp"))
        operation->outcome.gone = true;
    else
        conclude_or_gone(operation, error, answer);
}

void delete_start(struct operation *operation)
{
    OWNED(cJSON_Delete) cJSON *options = cJSON_CreateObject();
    cJSON *preconditions = json_ensure_object(options, "preconditions");
    struct request *request = request_new("DELETE", operation->path, operation_detail(operation));

    json_set_string(preconditions, "uid", operation->seen->uid);
    json_set_string(preconditions, "resourceVersion", operation->seen->resource_version);
    json_set_string(options, "propagationPolicy", "Background"); /* a Job's default orphans Pods */
    request_set_body(request, MEDIA_JSON, options);
    operation_ask(operation, request, deleted);
}

void delete_with_start(struct operation *operation)
{
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateObject();
    cJSON *owners =
        cJSON_AddArrayToObject(json_ensure_object(patch, "metadata"), "ownerReferences");
    cJSON *owner = json_append_object(owners);

    json_set_string(owner, "apiVersion", operation->companion->resource->api_version);
    json_set_string(owner, "kind", operation->companion->resource->kind);
    json_set_string(owner, "name", operation->companion_name);
    json_set_string(owner, "uid", operation->companion->uid);
    operation_ask_to_patch(operation, patch, operation_detail(operation), conclude_or_gone);
}
