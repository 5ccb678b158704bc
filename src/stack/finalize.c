/* The finalizer: put on before anything is written, and taken off when nothing is left. */
#include "evenkeel/stack/stack.h"

#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

struct finalizer_change {
    const char *uid;
    bool wanted;
};

static struct error *edit_finalizers(void *context, const cJSON *latest, cJSON *patch)
{
    const struct finalizer_change *change = context;
    OWNED(cJSON_Delete) cJSON *finalizers = cJSON_CreateArray();
    const cJSON *finalizer = NULL;
    bool present = false;

    if (!text_equal(json_string(latest, "metadata.uid"), change->uid))
        return error_with_code(HTTP_NOT_FOUND, "the Stack has been replaced");
    cJSON_ArrayForEach (finalizer, json_get(latest, "metadata.finalizers")) {
        if (text_equal(cJSON_GetStringValue(finalizer), STACK_FINALIZER))
            present = true;
        else
            cJSON_AddItemToArray(finalizers, cJSON_Duplicate(finalizer, false));
    }
    if (change->wanted)
        cJSON_AddItemToArray(finalizers, cJSON_CreateString(STACK_FINALIZER));
    if (present != change->wanted)
        patch_add(patch, "add", "/metadata/finalizers", TAKE(finalizers));
    return NULL;
}

static struct error *set_finalizer(struct stack *stack, bool wanted)
{
    OWNED(free) char *path = stack_path(stack);
    struct finalizer_change change = {stack->model.spec->uid, wanted};

    TRY(error_wrap(client_update(stack->services->client, path, DETAIL_METADATA, edit_finalizers,
                                 &change, NULL),
                   "cannot change the finalizer"));
    stack->model.spec->has_finalizer = wanted;
    return NULL;
}

struct error *stack_add_finalizer(struct stack *stack)
{
    return stack->model.spec->has_finalizer ? NULL : set_finalizer(stack, true);
}

static struct error *is_being_deleted(struct client client, const struct resource *resource,
                                      const char *name, bool *deleting)
{
    OWNED(free) char *path = resource_path(resource, NULL, name);
    OWNED(cJSON_Delete) cJSON *object = NULL;
    OWNED(error_free) struct error *error = client_get(client, path, DETAIL_METADATA, &object);

    if (error && !api_is_not_found(error))
        return TAKE(error);
    *deleting = !object || json_string(object, "metadata.deletionTimestamp");
    return NULL;
}

/* Asked of the server in every pass of a deletion: a stale answer could uninstall a workload. */
struct error *stack_note_circumstances(struct stack *stack)
{
    struct model *model = &stack->model;
    struct client client = stack->services->client;

    TRY(is_being_deleted(client, &resource_definitions, STACK_DEFINITION, &model->uninstalling));
    return is_being_deleted(client, &resource_namespaces, model->spec->namespace,
                            &model->losing_namespace);
}

struct error *stack_finalize(struct stack *stack)
{
    if (stack->store.saved.length == 0 && json_member(stack->status, "history"))
        model_notice(&stack->model, EVENT_WARNING, "StateLost",
                     "the ledger is lost, so the Stack's objects are left as they are");
    model_notice(&stack->model, EVENT_NORMAL, "Finalized", "the Stack has been cleaned up");
    TRY(error_wrap(store_delete(stack->services->client, stack->model.spec),
                   "cannot delete the stored state"));
    stack_send_notices(stack);
    return set_finalizer(stack, false);
}
