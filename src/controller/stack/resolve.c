/* Setting the desired revision from the sources or the pin, or saying what is in its way. */
#include "stages.h"

#include "evenkeel/base/text.h"

#define LONGEST_RETRY_MS (15 * SECOND_MS)

void stack_resolve_again(struct stack *stack, bool has_changed)
{
    stack->sources.is_current = false;
    if (has_changed)
        stack->sources.is_unchanged = false;
}

bool stack_is_due_to_resolve(const struct stack *stack)
{
    return !stack->sources.is_current || stack->model.now_ms >= stack->sources.due_ms;
}

static void follow(void *context, const char *key)
{
    const struct stack *stack = context;

    inbox_follow_source(stack->services->inbox, stack->owner, key);
}

struct source_reader stack_source_reader(struct stack *stack)
{
    return (struct source_reader){stack->services->client, stack->model.spec, follow, stack};
}

/* Takes over `message`. */
static void set_unresolved(struct model *model, enum reason reason, char *message)
{
    if (reason_is(reason, TRAIT_WARNING) &&
        (model->desired || !text_equal(model->unresolved.message, message)))
        events_add(&model->events, reason, "%s", message);
    model->desired = NULL;
    obstacle_set(&model->unresolved, reason, message);
}

/* Returns until when the revision may yet be restored, or 0. */
static int64_t await_revision(struct stack *stack, const char *digest)
{
    int64_t until_ms = store_awaits_revision_ms(&stack->store, &stack->model, digest);

    if (until_ms == 0)
        return 0;
    set_unresolved(&stack->model, REASON_AWAITING_STATE,
                   text_format("the Secrets of the stored revision %s are missing: waiting for "
                               "them to be restored",
                               digest));
    stack->sources.due_ms = MIN(stack->sources.due_ms, until_ms);
    return until_ms;
}

static struct error *resolve_pin(struct stack *stack)
{
    struct model *model = &stack->model;
    const char *digest = model->spec->pinned_digest;

    resolver_reset(&stack->sources.resolver);
    model->refreshing = false;
    TRY(store_load_revision(&stack->store, stack->services->client, model, digest));
    if (model_revision(model, digest) && map_has(&model->ledger->revisions, digest))
        model_desire(model, model_revision(model, digest));
    else if (await_revision(stack, digest) == 0)
        set_unresolved(model, REASON_INVALID_SPEC,
                       text_format("pinnedDigest: the revision %s is not stored; the last three "
                                   "Completed ones in status.history are, if a quota leaves room",
                                   digest));
    return NULL;
}

/* A render without the earlier revisions would generate new passwords. */
static struct error *load_earlier(void *context, struct earlier_revisions *earlier)
{
    struct stack *stack = context;
    struct model *model = &stack->model;
    OWNED(map_done) struct map digests = {0};

    TRY(store_load_earlier(&stack->store, stack->services->client, model, earlier));
    model_needed_revisions(model, &digests);
    map_slot(&digests, model->ledger->desired.text);
    MAP_FOREACH (digest, &digests)
        if (await_revision(stack, digest->key) != 0)
            return error_of_kind(ERROR_CANCELLED, "an earlier revision is awaited");
    return NULL;
}

/* After a restart, a Stack that is at rest is to stay so while its sources are looked at again. */
static struct error *presume_unchanged(struct stack *stack)
{
    struct model *model = &stack->model;
    const cJSON *status = stack->report.status;
    const char *digest = json_string(status, "desired.digest");

    if (!digest || json_integer(status, "observedGeneration", -1) != model->spec->generation ||
        !text_equal(model->spec->reconcile_request, model->ledger->handled_request))
        return NULL;
    TRY(store_load_revision(&stack->store, stack->services->client, model, digest));
    model->desired = model_revision(model, digest);
    return NULL;
}

static struct error *wait_for_task(struct stack *stack, struct resolve_result *result)
{
    struct model *model = &stack->model;
    bool is_first = !model->desired && model->unresolved.reason == REASON_NONE;

    if (!is_first && !result->is_new_request && !model_is_resolving(model))
        return NULL; /* a routine look at the sources, or a retry */
    model->desired = NULL;
    if (is_first)
        TRY(presume_unchanged(stack));
    if (!model->desired)
        set_unresolved(model, result->obstacle.reason, TAKE(result->obstacle.message));
    return NULL;
}

static struct error *resolve_sources(struct stack *stack, const cJSON *actions)
{
    struct model *model = &stack->model;
    struct resolver *resolver = &stack->sources.resolver;
    OWNED(resolve_result_done) struct resolve_result result = {0};
    struct resolve_inputs inputs = {
        .spec = model->spec,
        .actions = actions,
        .reader = stack_source_reader(stack),
        .target = stack_target(stack),
        .load_earlier = load_earlier,
        .now_ms = model->now_ms,
        .interval_began_ms = stack->input.interval_began_ms,
        .has_revision = model->desired != NULL,
    };

    TRY(resolver_run(resolver, &inputs, &result));
    stack->sources.due_ms = MIN(stack->sources.due_ms, resolver_retry_ms(resolver));
    model->refreshing = result.state == RESOLVE_PENDING;
    LIST_FOREACH (struct event, event, &result.events)
        events_add(&model->events, event->reason, "%s", event->message);
    if (result.state == RESOLVE_PENDING)
        return wait_for_task(stack, &result);
    if (result.state == RESOLVE_FAILED)
        set_unresolved(model, result.obstacle.reason, TAKE(result.obstacle.message));
    if (result.state == RESOLVE_BUILT) {
        if (!model->desired ||
            !text_equal(model->desired->digest.text, result.revision->digest.text))
            stack_store_again(stack);
        store_desire(&stack->store, model, TAKE(result.revision));
    }
    return NULL;
}

static struct error *resolve(struct stack *stack, struct pass *pass)
{
    const struct stack_spec *spec = stack->model.spec;

    TRY(TAKE(pass->input_error));
    stack->sources.due_ms = stack->input.interval_began_ms + spec->interval_ms;
    if (spec->pinned_digest)
        return resolve_pin(stack);
    return resolve_sources(stack, json_get(pass->document, "spec.actions"));
}

/* An error says nothing about the sources, and what has completed is maintained all the same. But
 * if a watch has shown a change, the last desired revision is not known to be the desired one. */
static struct stage_result go_on_without_sources(struct stack *stack, struct error *error)
{
    struct sources_state *sources = &stack->sources;
    struct model *model = &stack->model;

    if (!sources->is_unchanged) {
        resolver_forget_result(&sources->resolver);
        set_unresolved(model, REASON_RESOLVING, text_copy(error->message));
        model->refreshing = true;
    }
    sources->due_ms = stage_retry_note_failure(&sources->retry, model->now_ms, LONGEST_RETRY_MS);
    return stage_degraded(error, sources->due_ms);
}

struct stage_result stage_resolve(struct stack *stack, struct pass *pass)
{
    struct sources_state *sources = &stack->sources;

    if (stack->model.spec->deleting)
        return stage_done(NEVER_MS);
    if (!pass->document && !pass->input_error)
        return stage_done(sources->due_ms);

    OWNED(error_free) struct error *error = resolve(stack, pass);
    sources->is_current = true;
    if (error_is(error, ERROR_CANCELLED))
        return stage_done(sources->due_ms);
    if (error)
        return go_on_without_sources(stack, TAKE(error));
    sources->is_unchanged = true;
    sources->retry = (struct stage_retry){0};
    return stage_done(sources->due_ms);
}
