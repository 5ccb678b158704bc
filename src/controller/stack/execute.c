/* Turns a plan's steps into operations, runs them as the Stack's account, and records what came. */
#include "stages.h"

#include "evenkeel/apply/operation.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/plan/forecast.h"

/* As many as go out together, so that none waits long after its reasons were checked. */
#define DELETES_PER_CHECK 64

/* Two, so that each keeps its own chunk unpacked. */
struct readers {
    struct item_reader wanted;
    struct item_reader previous;
};

static struct error *add_manifests(struct stack *stack, struct readers *readers,
                                   const struct step *step, struct operation *operation)
{
    const char *key = step->object->key;

    /* The manifest's version need not be the one that is watched. */
    if (!text_equal(step->item->api_version, operation->resource->api_version))
        TRY(discovery_find(stack_target(stack).discovery, step->item->api_version,
                           operation->resource->kind, &operation->resource));
    if (step->verb == VERB_ADOPT)
        return NULL;
    spec_ignored_paths(stack->model.spec, key, &operation->ignored);
    TRY(item_read(&readers->wanted, step->revision, step->item, &operation->manifest));
    if (!operation_needs_previous(operation->seen))
        return NULL;

    const struct revision *previous = forecast_previous(&stack->model, step->revision, step->item);
    if (!previous)
        return NULL;
    return item_read(&readers->previous, previous, revision_find(previous, key),
                     &operation->previous);
}

static struct operation *operation_for(struct stack *stack, struct readers *readers,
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
        .repairs = step->purpose == PURPOSE_REPAIR,
        .may_replace = step->may_replace,
        .may_delete_stuck_pods = step->may_delete_stuck_pods,
        .companion = step->companion ? step->companion->live : NULL,
        .companion_name = step->companion ? key_name(step->companion->key) : NULL,
    };
    if (step->verb == VERB_APPLY || step->verb == VERB_DRY_RUN || step->verb == VERB_ADOPT)
        operation->outcome.error = add_manifests(stack, readers, step, operation);
    return operation;
}

/* For a missing object or namespace, the server says which. */
static bool is_unknown_path(const struct error *error)
{
    return api_is_not_found(error) && error->http_status == HTTP_NOT_FOUND &&
           !json_string(error->status, "details.name");
}

/* The error is that the server was unreachable. Any other is the affair of one object. */
static struct error *run_steps(struct stack *stack, const struct list *steps)
{
    struct readers readers = {0};
    struct list operations = {0};
    struct error *outage = NULL;

    LIST_FOREACH (struct step, step, steps)
        list_add(&operations, operation_for(stack, &readers, step));
    item_reader_done(&readers.wanted);
    item_reader_done(&readers.previous);
    operations_run(stack_target(stack).account, &operations);

    stack_read_clocks(stack);
    for (size_t i = 0; i < operations.count; i++) {
        const struct step *step = steps->items[i];
        struct operation *operation = operations.items[i];

        if (!outage && api_is_unreachable(operation->outcome.error))
            outage = error_copy(operation->outcome.error);
        if (is_unknown_path(operation->outcome.error)) {
            discovery_forget(stack_target(stack).discovery, operation->resource->api_version);
            stack_doubt_discovery(step->object);
        }
        record(&stack->model, step, &operation->outcome);
    }
    list_clear(&operations, operation_free);
    return outage;
}

/* A delete's reasons are the object, the Stack and the ledger. The first is the request's own
 * precondition. The other two are read again here, since the watches may lag or have gone back, and
 * the steps before may have taken long. */
static struct error *run_deletes(struct stack *stack, const struct list *deletes,
                                 bool *is_confirmed)
{
    for (size_t first = 0; first < deletes->count; first += DELETES_PER_CHECK) {
        OWNED(list_done) struct list some = {0};

        for (size_t i = first; i < MIN(deletes->count, first + DELETES_PER_CHECK); i++)
            list_add(&some, deletes->items[i]);
        TRY(store_verify(&stack->store, stack->services->client, stack->model.spec));
        TRY(stack_confirm_spec(stack, is_confirmed));
        if (!*is_confirmed)
            return NULL;
        TRY(run_steps(stack, &some));
    }
    return NULL;
}

struct stage_result stage_execute(struct stack *stack, struct pass *pass)
{
    OWNED(list_done) struct list deletes = {0};
    OWNED(list_done) struct list others = {0};
    bool is_confirmed = true;

    LIST_FOREACH (struct step, step, &pass->plan.steps)
        list_add(step_deletes(step) ? &deletes : &others, step);

    struct error *error = run_steps(stack, &others);
    if (!error)
        error = run_deletes(stack, &deletes, &is_confirmed);
    if (error)
        return stage_abort(error);
    if (!is_confirmed)
        return stage_waiting(REASON_NONE, NULL, stack->model.now_ms);
    return stage_done(plan_is_busy(&pass->plan) ? stack->model.now_ms : NEVER_MS);
}
