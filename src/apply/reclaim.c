/* A backup tool creates an object without its managedFields, and so comes to hold all its fields.
 * An apply would only share them, and a field that a later manifest drops would stay. So the fields
 * of the manifest that was last applied are taken back first. */
#include "steps.h"

#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/managed_fields.h"

/* True if the operation is over, to be tried again. */
static bool end_if_passing(struct operation *operation, struct error **error)
{
    if (api_is_conflict(*error) || api_is_transient(*error))
        operation->outcome.error = TAKE(*error);
    return operation->outcome.error != NULL;
}

static void apply_as_it_is(struct operation *operation)
{
    OWNED(cJSON_Delete) cJSON *live = TAKE(operation->live);
    OWNED(error_free) struct error *none = NULL;

    apply_to_live(operation, &none, &live);
}

static void reclaimed(struct operation *operation, struct error **error, cJSON **answer)
{
    if (!*error)
        apply_to_live(operation, error, answer);
    else if (!end_if_passing(operation, error))
        apply_as_it_is(operation);
}

static void tried_replacement(struct operation *operation, struct error **error, cJSON **answer)
{
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateObject();

    if (end_if_passing(operation, error))
        return;

    cJSON *entries = managed_fields_of_restored(operation->live, operation->trial);
    managed_fields_reclaim(entries, operation->trial, *answer);
    json_set(json_ensure_object(patch, "metadata"), "managedFields", entries);
    operation_ask_to_patch(operation, patch, DETAIL_FULL, reclaimed);
}

static void tried_apply(struct operation *operation, struct error **error, cJSON **answer)
{
    if (end_if_passing(operation, error))
        return;
    if (*error && operation->apply.manifest == operation->previous) {
        ask_to_apply(operation, operation->manifest, true, tried_apply);
    } else if (!managed_fields_ours(*answer)) {
        apply_as_it_is(operation); /* it is refused, or this API keeps no managedFields */
    } else {
        OWNED(cJSON_Delete) cJSON *object = cJSON_Duplicate(operation->apply.manifest, true);

        operation->trial = TAKE(*answer);
        json_set(json_member(object, "metadata"), "managedFields",
                 managed_fields_of_restored(operation->live, operation->trial));
        ask_to_try_replacement(operation, object, tried_replacement);
    }
}

static void got_live(struct operation *operation, struct error **error, cJSON **answer)
{
    if (!operation_take_live(operation, error, answer))
        return;
    if (managed_fields_ours(operation->live)) {
        apply_as_it_is(operation);
    } else if (operation->previous) {
        /* Its own version may no longer be served, and most fields are the same in the next. */
        json_set_string(operation->previous, "apiVersion", operation->resource->api_version);
        ask_to_apply(operation, operation->previous, true, tried_apply);
    } else {
        ask_to_apply(operation, operation->manifest, true, tried_apply);
    }
}

void reclaim_start(struct operation *operation)
{
    operation_ask(operation, request_new("GET", operation->path, DETAIL_FULL), got_live);
}
