#include "evenkeel/runtime/owned.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#include <stdarg.h>

void owned_remember(cJSON **known, const cJSON *object)
{
    cJSON *kept = object ? cJSON_CreateObject() : NULL;

    for (const char *const *name = CHOICES("uid", "resourceVersion", "finalizers"); kept && *name;
         name++) {
        const cJSON *value = json_member(json_member(object, "metadata"), *name);

        if (value)
            json_set(json_ensure_object(kept, "metadata"), *name, cJSON_Duplicate(value, true));
    }
    cJSON_Delete(*known);
    *known = kept;
}

static struct error *update(struct client client, const char *path, client_edit edit, void *context,
                            cJSON **known)
{
    TRY(client_update(client, path, DETAIL_METADATA, edit, context, known));
    if (known)
        owned_remember(known, *known);
    return NULL;
}

struct finalizer_change {
    const char *uid;
    bool wanted;
};

static struct error *edit_finalizers(void *context, const cJSON *latest, cJSON *patch)
{
    const struct finalizer_change *change = context;
    const cJSON *finalizer = NULL;

    if (!text_equal(json_string(latest, "metadata.uid"), change->uid))
        return error_of_kind(ERROR_NOT_FOUND, "it has been replaced");
    if (object_has_finalizer(latest) == change->wanted)
        return NULL;

    cJSON *finalizers = cJSON_CreateArray();
    cJSON_ArrayForEach (finalizer, json_get(latest, "metadata.finalizers"))
        if (!text_equal(cJSON_GetStringValue(finalizer), FINALIZER))
            cJSON_AddItemToArray(finalizers, cJSON_Duplicate(finalizer, false));
    if (change->wanted)
        cJSON_AddItemToArray(finalizers, cJSON_CreateString(FINALIZER));
    patch_add(patch, "add", "/metadata/finalizers", finalizers);
    return NULL;
}

struct error *owned_set_finalizer(struct client client, struct event_subject object, bool wanted,
                                  cJSON **known)
{
    OWNED(free) char *path = resource_path(object.resource, object.namespace, object.name);
    struct finalizer_change change = {object.uid, wanted};

    return error_wrap(update(client, path, edit_finalizers, &change, known),
                      "cannot change the finalizer");
}

struct new_status {
    const char *uid;
    const cJSON *status;
};

static struct error *set_status(void *context, const cJSON *latest, cJSON *patch)
{
    const struct new_status *new = context;

    /* The status names the generation that the pass saw, whichever the object has by now. But it
     * must not land on a new object of the same name. */
    if (text_equal(json_string(latest, "metadata.uid"), new->uid))
        patch_add(patch, "add", "/status", cJSON_Duplicate(new->status, true));
    return NULL;
}

struct error *owned_write_status(struct client client, struct event_subject object, cJSON *status,
                                 cJSON **last, cJSON **known)
{
    OWNED(cJSON_Delete) cJSON *owned = status;
    OWNED(free) char *base = resource_path(object.resource, object.namespace, object.name);
    OWNED(free) char *path = text_format("%s/status", base);
    struct new_status new = {object.uid, status};

    if (cJSON_Compare(status, *last, true))
        return NULL;

    /* After a failure nobody knows which of the two the server has. */
    json_remove(*last, "observedGeneration");
    TRY(error_wrap(update(client, path, set_status, &new, known), "cannot write the status"));
    cJSON_Delete(*last);
    *last = TAKE(owned);
    return NULL;
}

struct error *owned_is_going(struct client client, const struct resource *resource,
                             const char *name, bool *going)
{
    OWNED(free) char *path = resource_path(resource, NULL, name);
    OWNED(cJSON_Delete) cJSON *object = NULL;
    OWNED(error_free) struct error *error = client_get(client, path, DETAIL_METADATA, &object);

    if (error && !api_is_not_found(error))
        return TAKE(error);
    *going = !object || json_string(object, "metadata.deletionTimestamp");
    return NULL;
}

void owned_announce(struct event_recorder *events, struct client client,
                    struct event_subject object, const char *log_key, enum event_type type,
                    const char *reason, const char *message)
{
    OWNED(free) char *key = text_format("%s/%s", object.namespace, object.name);

    LOG(type == EVENT_WARNING ? LOG_WARN : LOG_INFO, message, log_key, key, "reason", reason);
    event_record(events, client, object, type, reason, message);
}
