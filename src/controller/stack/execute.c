/* Turns a plan's steps into operations, runs them as the Stack's account, and records what came. */
#include "evenkeel/controller/stack/stack.h"

#include "evenkeel/apply/operation.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"

static struct error *add_manifest(struct stack *stack, struct item_reader *reader,
                                  const struct step *step, struct operation *operation)
{
    /* The manifest's version need not be the one that is watched. */
    if (!text_equal(step->item->api_version, operation->resource->api_version))
        TRY(discovery_find(stack_discovery(stack), step->item->api_version,
                           operation->resource->kind, &operation->resource));
    if (step->verb == VERB_ADOPT)
        return NULL;
    spec_ignored_paths(stack->model.spec, step->object->key, &operation->ignored);
    return item_read(reader, step->revision, step->item, &operation->manifest);
}

static struct operation *operation_for(struct stack *stack, struct item_reader *reader,
                                       const struct step *step)
{
    struct operation *operation = xmalloc(sizeof *operation);

    *operation = (struct operation){
        .verb = step->verb,
        .key = step->object->key,
        .owner = stack->owner,
        .resource = watched_resource(step->object),
        .seen = step->object->live,
        .informer = watching_informer(step->object),
        .compares = step->verb == VERB_DRY_RUN && step->purpose != PURPOSE_PREFLIGHT,
        .routine = step->purpose == PURPOSE_VERIFY,
        .may_replace = step->may_replace,
        .may_delete_stuck_pods = step->may_delete_stuck_pods,
        .companion = step->companion ? step->companion->live : NULL,
        .companion_name = step->companion ? key_name(step->companion->key) : NULL,
    };
    if (step->verb == VERB_APPLY || step->verb == VERB_DRY_RUN || step->verb == VERB_ADOPT)
        operation->outcome.error = add_manifest(stack, reader, step, operation);
    return operation;
}

struct error *stack_execute(struct stack *stack, const struct plan *plan)
{
    OWNED(item_reader_done) struct item_reader reader = {0};
    struct list operations = {0};
    struct error *outage = NULL;

    LIST_FOREACH (struct step, step, &plan->steps)
        list_add(&operations, operation_for(stack, &reader, step));
    operations_run(stack_account(stack), &operations);

    stack_read_clocks(stack);
    for (size_t i = 0; i < operations.count; i++) {
        struct outcome *outcome = &((struct operation *)operations.items[i])->outcome;

        if (!outage && api_is_unreachable(outcome->error))
            outage = error_copy(outcome->error);
        record(&stack->model, plan->steps.items[i], outcome);
    }
    list_clear(&operations, operation_free);
    return outage;
}
