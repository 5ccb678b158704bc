/* The finalizer: put on before anything is written, and taken off when nothing is left. */
#include "stages.h"

#include "evenkeel/kube/api_error.h"
#include "evenkeel/state/blobs.h"

static struct error *set_finalizer(struct stack *stack, bool wanted)
{
    TRY(owned_set_finalizer(stack->services->client, stack_subject(stack), wanted,
                            &stack->version));
    stack->model.spec->has_finalizer = wanted;
    return NULL;
}

struct stage_result stage_add_finalizer(struct stack *stack, struct pass *pass)
{
    (void)pass;
    if (stack->model.spec->has_finalizer)
        return stage_done(NEVER_MS);
    return stage_blocked(REASON_STATE_NOT_STORED, set_finalizer(stack, true));
}

static struct error *read_deletion_context(struct stack *stack)
{
    struct model *model = &stack->model;
    struct client client = stack->services->client;

    TRY(owned_is_going(client, &resource_definitions, STACK_DEFINITION, &model->uninstalling));
    return owned_is_going(client, &resource_namespaces, model->spec->namespace,
                          &model->losing_namespace);
}

/* Asked of the server in every pass of a deletion: a stale answer could uninstall a workload. */
struct stage_result stage_read_deletion_context(struct stack *stack, struct pass *pass)
{
    (void)pass;
    if (!stack->model.spec->deleting)
        return stage_done(NEVER_MS);
    return stage_blocked(REASON_DELETE_FAILED, read_deletion_context(stack));
}

/* With Orphan, or in a namespace that is being deleted, a refusal does not hold the deletion. Takes
 * over `error`. */
static struct error *excuse_refusal(struct model *model, struct error *error)
{
    error = error_wrap(error, "cannot delete the stored state");
    if (!api_is_refusal(error) || !(model_orphans(model) || model->losing_namespace))
        return error;
    events_add(&model->events, REASON_LEFT_BEHIND, "%s", error->message);
    error_free(error);
    return NULL;
}

/* The Secrets are listed before the reasons are checked, so that none which is restored after the
 * check is deleted. */
static struct error *delete_state(struct stack *stack, bool *is_confirmed)
{
    struct model *model = &stack->model;
    struct client client = stack->services->client;
    OWNED(state_secrets_clear) struct map secrets = {0};

    TRY(excuse_refusal(model, store_list(&stack->store, client, model, &secrets)));
    if (model->ledger)
        TRY(store_verify(&stack->store, client, model->spec));
    TRY(stack_confirm_spec(stack, is_confirmed));
    if (!*is_confirmed)
        return NULL;
    return excuse_refusal(model, store_delete(client, model->spec, &secrets));
}

static struct error *let_go_of_stack(struct stack *stack)
{
    struct model *model = &stack->model;

    if (!store_has_ledger(&stack->store) && json_member(stack->report.status, "history"))
        events_add(&model->events, REASON_STATE_LOST,
                   "the ledger is lost, so the Stack's objects are left as they are");
    events_add(&model->events, REASON_FINALIZED, "the Stack has been cleaned up");
    stack_send_events(stack);
    return set_finalizer(stack, false);
}

struct stage_result stack_finalize(struct stack *stack)
{
    bool is_confirmed = false;
    struct error *error = delete_state(stack, &is_confirmed);

    if (!error && is_confirmed)
        error = let_go_of_stack(stack);
    if (error)
        return stage_blocked(REASON_DELETE_FAILED, error);
    return stage_waiting(REASON_NONE, NULL, is_confirmed ? NEVER_MS : stack->model.now_ms);
}

struct stage_result stage_finalize_if_empty(struct stack *stack, struct pass *pass)
{
    (void)pass;
    if (!stack->model.spec->deleting || map_count(&stack->model.ledger->inventory) > 0)
        return stage_done(NEVER_MS);
    return stack_finalize(stack);
}
