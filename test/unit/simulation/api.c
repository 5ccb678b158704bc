#include "api.h"

#include "../support.h"
#include "fields.h"

#include "evenkeel/base/pointer.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/marks.h"

#include <string.h>

/* Takes over `status`. */
static struct error *error_from(cJSON *status)
{
    OWNED(cJSON_Delete) cJSON *owned = status;

    return api_error_from_status(owned);
}

static struct error *not_found(const char *plural, const char *name)
{
    return error_from(json_of("{'code': 404, 'reason': 'NotFound', 'message': '%s %s not found',"
                              " 'details': {'kind': '%s', 'name': '%s'}}",
                              plural, name, plural, name));
}

static struct error *not_served(void)
{
    return status_error(HTTP_NOT_FOUND, "the server could not find the requested resource");
}

static struct error *denied(void)
{
    return status_error(HTTP_BAD_REQUEST, "admission webhook \"policy\" denied the request");
}

static struct error *immutable(const char *field)
{
    return error_from(json_of("{'code': 422, 'reason': 'Invalid',"
                              " 'message': '%s: Invalid value: field is immutable',"
                              " 'details': {'causes': [{'reason': 'FieldValueInvalid',"
                              " 'message': 'Invalid value: field is immutable', 'field': '%s'}]}}",
                              field, field));
}

bool record_matches(const struct record *record, const struct resource *resource,
                    const char *namespace, const char *selector)
{
    if (!record || record->deleted || !text_equal(record->resource->kind, resource->kind) ||
        (namespace && !text_equal(json_string(record->json, "metadata.namespace"), namespace)))
        return false;
    if (!selector)
        return true;

    size_t length = strcspn(selector, "=");
    OWNED(free) char *label = text_copy_n(selector, length);
    const char *value = object_label(record->json, label);
    return value && (!selector[length] || text_equal(value, selector + length + 1));
}

cJSON *api_view(const cJSON *object, bool metadata_only)
{
    if (!metadata_only)
        return cJSON_CreateObjectReference(object->child);

    cJSON *view = cJSON_CreateObject();
    cJSON_AddItemReferenceToObject(view, "metadata", json_member(object, "metadata"));
    return view;
}

static struct error *discover(const struct cluster *cluster, const struct api_request *request,
                              cJSON **answer)
{
    *answer = cJSON_CreateObject();

    cJSON *resources = cJSON_AddArrayToObject(*answer, "resources");
    for (size_t i = 0; api_resource(i); i++) {
        const struct resource *resource = api_resource(i);

        if (!text_equal(resource->api_version, request->api_version) ||
            !cluster_serves(cluster, resource))
            continue;
        for (int is_status = 0; is_status <= resource->has_status; is_status++) {
            OWNED(free)
            char *name = text_format("%s%s", resource->plural, is_status ? "/status" : "");
            cJSON *listed = json_append_object(resources);

            json_set_string(listed, "name", name);
            json_set_string(listed, "kind", resource->kind);
            cJSON_AddBoolToObject(listed, "namespaced", resource->namespaced);
        }
    }
    return resources->child ? NULL : not_served();
}

static char *selector_of(const struct api_request *request)
{
    const char *found = strstr(request->raw->path, "labelSelector=");

    if (!found)
        return NULL;
    found = strchr(found, '=') + 1;

    OWNED(free) char *escaped = text_copy_n(found, strcspn(found, "&"));
    OWNED(free) char *with_slashes = text_substitute(escaped, "%2F", "/");
    return text_substitute(with_slashes, "%3D", "=");
}

/* Pods are not stored. A workload that never gets ready has one that says why. */
static void add_stuck_pods(const struct cluster *cluster, const char *selector, cJSON *items)
{
    FOR_EACH_NAME (name)
        if (cluster->stored.objects[name].manifest.flaw == FLAW_NEVER_READY &&
            text_ends_with(selector, key_name(catalog[name].key)))
            cJSON_AddItemToArray(items, json_of("{'metadata': {'name': 'stuck'}, 'status':"
                                                " {'containerStatuses': [{'state': {'waiting':"
                                                " {'reason': 'ImagePullBackOff'}}}]}}"));
}

static cJSON *serve_list(const struct cluster *cluster, const struct api_request *request)
{
    OWNED(free) char *selector = selector_of(request);
    cJSON *answer = cJSON_CreateObject();
    cJSON *items = cJSON_AddArrayToObject(answer, "items");

    if (request->resource == &resource_pods)
        add_stuck_pods(cluster, selector, items);
    MAP_FOREACH (slot, &cluster->stored.records) {
        const struct record *record = slot->value;

        if (record_matches(record, request->resource, request->namespace, selector))
            cJSON_AddItemToArray(items,
                                 api_view(record->json, request->raw->detail != DETAIL_FULL));
    }
    return answer;
}

/* `conditions` may name a uid and a resourceVersion. */
static struct error *check_conditions(const cJSON *conditions, const cJSON *live)
{
    for (const char *const *name = CHOICES("uid", "resourceVersion"); *name; name++) {
        const char *expected = json_string(conditions, *name);

        if (expected && !text_equal(expected, json_string(json_member(live, "metadata"), *name)))
            return status_error(HTTP_CONFLICT, "the object has been modified");
    }
    return NULL;
}

static struct error *admit_secret(const struct cluster *cluster, const cJSON *live, cJSON *secret)
{
    unsigned used = 0;

    if (cluster->strips_secret_labels)
        json_remove(json_member(secret, "metadata"), "labels");
    MAP_FOREACH (slot, &cluster->stored.records)
        used += record_matches(slot->value, &resource_secrets, NULL, NULL);
    if (live || cluster->secret_quota == 0 || used < cluster->secret_quota)
        return NULL;
    return error_from(json_of("{'code': 403, 'reason': 'Forbidden', 'message': 'secrets is "
                              "forbidden: exceeded quota: few,"
                              " requested: secrets=1, used: secrets=%u, limited: secrets=%u'}",
                              used, cluster->secret_quota));
}

/* Admission and validation. `live` is NULL for a creation. */
static struct error *admit(const struct cluster *cluster, const struct api_request *request,
                           const cJSON *live, cJSON *object)
{
    if (request->resource == &resource_secrets)
        return admit_secret(cluster, live, object);
    if (request->name == NAME_NONE)
        return NULL;
    if (!cluster_supports(cluster, request->name))
        return not_found("namespaces", request->namespace);

    enum flaw flaw = manifest_from_json(request->body).flaw;
    if (cluster->refuses[request->name] || flaw == FLAW_INVALID ||
        (flaw == FLAW_REFUSED_LATE && !request->is_dry_run))
        return denied();

    struct manifest from = manifest_from_json(live);
    struct manifest to = manifest_from_json(object);
    if (live && from.shape != to.shape)
        return immutable("spec.shape");
    if (live && catalog[request->name].nature == NATURE_JOB &&
        (from.content != to.content || from.flaw != to.flaw))
        return immutable("spec.content");
    return NULL;
}

/* The server keeps the status, and the metadata that it sets itself. */
static void replace_whole(cJSON **object, const cJSON *replacement)
{
    OWNED(cJSON_Delete) cJSON *before = *object;

    *object = cJSON_Duplicate(replacement, true);
    for (const char *const *path =
             CHOICES("/status", "/metadata/generation", "/metadata/managedFields");
         *path; path++)
        if (pointer_get(before, *path) && !pointer_get(*object, *path))
            pointer_set(*object, *path, cJSON_Duplicate(pointer_get(before, *path), true));
}

static struct error *run_json_patch(cJSON **object, const cJSON *patch)
{
    const cJSON *step = NULL;

    cJSON_ArrayForEach (step, patch) {
        const char *operation = json_string(step, "op");
        const char *path = text_or(json_string(step, "path"), "");
        const cJSON *value = json_member(step, "value");
        const cJSON *found = *path ? pointer_get(*object, path) : *object;

        if (text_equal(operation, "test") ? !cJSON_Compare(found, value, true)
                                          : !found && !text_equal(operation, "add"))
            return status_error(HTTP_INVALID, "the server rejected our request due to an error");
        if (!*path)
            replace_whole(object, value);
        else if (text_equal(operation, "remove"))
            pointer_remove(*object, path);
        else
            pointer_set(*object, path, cJSON_Duplicate(value, true));
    }
    return NULL;
}

/* What a POST or a PATCH would make of the object. Only the catalog's have managedFields. */
static struct error *edit(const struct cluster *cluster, const struct api_request *request,
                          const cJSON *live, cJSON **object)
{
    if (api_request_has_type(request, MEDIA_APPLY)) {
        *object = fields_apply(live, request->body, cluster_time(cluster).text);
        if (!live)
            json_remove(json_member(*object, "metadata"), "resourceVersion");
        return NULL;
    }
    if (!live && !api_request_is(request, "POST"))
        return not_found(request->resource->plural, key_name(request->key));
    *object = live ? cJSON_Duplicate(live, true) : cJSON_CreateObject();
    if (api_request_has_type(request, MEDIA_JSON_PATCH))
        TRY(run_json_patch(object, request->body));
    else
        merge_patch(*object, request->body);
    if (request->name != NAME_NONE)
        fields_record_update(*object, live, FIELD_MANAGER, cluster_time(cluster).text);
    return NULL;
}

/* `object` gets what a dry run gives. `result` lends that, or what is stored. */
static struct error *serve_write(struct cluster *cluster, const struct api_request *request,
                                 cJSON **object, const cJSON **result)
{
    const cJSON *stored = cluster_get(cluster, request->key);
    const cJSON *live = api_request_is(request, "POST") ? NULL : stored;

    TRY(edit(cluster, request, live, object));
    TRY(check_conditions(json_member(*object, "metadata"), live));
    TRY(admit(cluster, request, live, *object));
    if (stored && !live)
        return error_from(
            json_of("{'code': 409, 'reason': 'AlreadyExists', 'message': 'it already exists'}"));
    *result = request->is_dry_run
                  ? *object
                  : cluster_put(cluster, request->resource, request->key, TAKE(*object));
    return NULL;
}

static struct error *serve_delete(struct cluster *cluster, const struct api_request *request,
                                  const cJSON **result)
{
    TRY(check_conditions(json_member(request->body, "preconditions"), *result));
    if (request->name != NAME_NONE && cluster->refuses[request->name])
        return denied();
    if (!request->is_dry_run)
        cluster_delete(cluster, request->key);
    *result = cluster_get(cluster, request->key);
    return NULL;
}

/* `scratch` gets what `answer` refers to, if that is not stored. */
static struct error *serve_object(struct cluster *cluster, const struct api_request *request,
                                  cJSON **scratch, cJSON **answer)
{
    const cJSON *result = cluster_get(cluster, request->key);

    if (request->resource == &resource_events)
        result = request->body; /* nothing reads them back */
    else if (api_request_is(request, "POST") || api_request_is(request, "PATCH"))
        TRY(serve_write(cluster, request, scratch, &result));
    else if (!result)
        return not_found(request->resource->plural, key_name(request->key));
    else if (api_request_is(request, "DELETE"))
        TRY(serve_delete(cluster, request, &result));
    *answer = result ? api_view(result, request->raw->detail != DETAIL_FULL)
                     : json_of("{'kind': 'Status', 'status': 'Success'}");
    return NULL;
}

struct error *api_serve(struct cluster *cluster, const struct api_request *request,
                        struct buffer *response)
{
    OWNED(cJSON_Delete) cJSON *scratch = NULL;
    OWNED(cJSON_Delete) cJSON *answer = NULL;

    if (!request->resource)
        TRY(discover(cluster, request, &answer));
    else if (!cluster_serves(cluster, request->resource))
        return not_served();
    else if (!request->key)
        answer = serve_list(cluster, request);
    else
        TRY(serve_object(cluster, request, &scratch, &answer));

    OWNED(free) char *text = cJSON_PrintUnformatted(answer);
    buffer_add_text(response, text);
    return NULL;
}
