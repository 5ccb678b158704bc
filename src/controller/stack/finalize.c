/* The finalizer: put on before anything is written, and taken off when nothing is left. */
#include "evenkeel/controller/stack/stack.h"

#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

static struct error *set_finalizer(struct stack *stack, bool wanted)
{
    TRY(owned_set_finalizer(stack->services->client, stack_subject(stack), wanted,
                            &stack->version));
    stack->model.spec->has_finalizer = wanted;
    return NULL;
}

struct error *stack_add_finalizer(struct stack *stack)
{
    return stack->model.spec->has_finalizer ? NULL : set_finalizer(stack, true);
}

/* Asked of the server in every pass of a deletion: a stale answer could uninstall a workload. */
struct error *stack_read_deletion_context(struct stack *stack)
{
    struct model *model = &stack->model;
    struct client client = stack->services->client;

    TRY(owned_is_going(client, &resource_definitions, STACK_DEFINITION, &model->uninstalling));
    return owned_is_going(client, &resource_namespaces, model->spec->namespace,
                          &model->losing_namespace);
}

struct error *stack_finalize(struct stack *stack)
{
    if (stack->store.saved.length == 0 && json_member(stack->status, "history"))
        events_add(&stack->model.events, REASON_STATE_LOST,
                   "the ledger is lost, so the Stack's objects are left as they are");
    events_add(&stack->model.events, REASON_FINALIZED, "the Stack has been cleaned up");
    TRY(error_wrap(store_delete(stack->services->client, stack->model.spec),
                   "cannot delete the stored state"));
    stack_send_events(stack);
    return set_finalizer(stack, false);
}
