/* From a Stack's spec and sources to its desired revision. Tasks run in the background, and the end
 * of each brings the Stack back here, to go through it all again with one more result at hand. */
#include "evenkeel/source/resolution.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#include <string.h>

/* Makes the next request a new one. */
#define SOME_OTHER_REQUEST 1

/* Takes over `error`. */
static void set_unresolved(struct model *model, enum reason reason, struct error *error)
{
    if (model->desired || !text_equal(model->unresolved.message, error->message))
        events_add(&model->events, reason, "%s", error->message);
    model->desired = NULL;
    obstacle_set(&model->unresolved, reason, TAKE(error->message));
    error_free(error);
}

static struct error *read_sources(struct resolution *resolution)
{
    const struct stack *stack = resolution->stack;
    struct source_reader reader = {stack->services->client, stack->services->inbox,
                                   stack->model.spec};
    const cJSON *action = NULL;

    cJSON_ArrayForEach (action, resolution->actions) {
        struct source *source = source_new(action);

        list_add(&resolution->sources, source);
        TRY(error_wrap(source_read(source, &reader), "action %s", source->name));
    }
    return NULL;
}

/* All that decides the revision, remote content aside. */
static struct digest digest_of_inputs(const struct resolution *resolution)
{
    const struct stack_spec *spec = resolution->stack->model.spec;
    OWNED(free) char *actions = json_print(resolution->actions);
    OWNED(buffer_done) struct buffer all = {0};

    buffer_printf(&all, "%s %s %d %s", actions, spec->target_namespace, spec->allow_empty,
                  text_or(spec->version, ""));
    LIST_FOREACH (struct source, source, &resolution->sources)
        buffer_printf(&all, " %s", source_digest_of_all(source).text);
    return digest_of(all.data, all.length);
}

static void summarize(struct resolution *resolution, struct source *source)
{
    const cJSON *resolved =
        source->download ? json_member(source->download->head, "resolved") : NULL;
    OWNED(free) char *values = source_digests_of_values(source);

    if (!source->origin && !source_needs_rendering(source))
        return;
    source->summary = json_append_object(resolution->summaries);
    json_set_string(source->summary, "action", source->name);
    if (source->origin)
        json_set_string(source->summary, "digest", source_digest_of_files(source).text);
    for (const char *const *name = CHOICES("digest", "commit", "version"); *name; name++)
        json_set_string(source->summary, *name, json_string(resolved, *name));
    json_set_string(source->summary, "values", values);
    if (source_needs_rendering(source))
        json_set_string(source->summary, "input",
                        source_render_input(source, resolution->stack->model.spec).text);
}

/* Every source is asked for, so that they are fetched side by side and stay subscribed to. */
static struct error *fetch_sources(struct resolution *resolution)
{
    struct error *first = NULL;

    LIST_FOREACH (struct source, source, &resolution->sources) {
        OWNED(error_free)
        struct error *error = source->remote ? stack_fetch(resolution->stack, source) : NULL;

        if (error && !first)
            first = error_wrap(TAKE(error), "action %s", source->name);
        if (source->remote && !source->download && !resolution->awaited)
            resolution->awaited = source->name;
        summarize(resolution, source);
    }
    return first;
}

/* An action that shares objects with others is whole only beside the same others. */
static bool take_if_rendered_in(struct source *source, const struct revision *revision,
                                const char *whole)
{
    const cJSON *summary = revision ? json_find(revision->sources, "action", source->name) : NULL;
    bool shares = json_bool(summary, "shares", false);

    if (!summary ||
        !text_equal(json_string(summary, "input"), json_string(source->summary, "input")) ||
        (shares && !text_equal(json_string(summary, "whole"), whole)) ||
        actions_find(&revision->actions, source->name) == revision->actions.count)
        return false;
    source->earlier = revision;
    if (shares)
        json_set(source->summary, "shares", cJSON_CreateTrue());
    return true;
}

static struct error *load_earlier_revisions(struct stack *stack)
{
    OWNED(map_done) struct map digests = {0};

    model_needed_revisions(&stack->model, &digests);
    map_slot(&digests, stack->model.ledger->desired.text);
    MAP_FOREACH (digest, &digests)
        TRY(store_load_revision(stack->services->client, &stack->model, digest->key));
    return NULL;
}

/* A source is rendered once for a given input, however often the operator restarts. */
static struct error *render_sources(struct resolution *resolution, const char *whole)
{
    struct stack *stack = resolution->stack;
    struct model *model = &stack->model;

    LIST_FOREACH (struct source, source, &resolution->sources) {
        if (!json_member(source->summary, "input"))
            continue;
        TRY(load_earlier_revisions(stack));
        if (!take_if_rendered_in(source, model_completed(model), whole) &&
            !take_if_rendered_in(source, model_revision(model, model->ledger->desired.text),
                                 whole) &&
            !take_if_rendered_in(source, model_partial(model), whole))
            TRY(error_wrap(stack_render(stack, source), "action %s", source->name));
        if (!source->earlier && !source->rendered && !resolution->awaited)
            resolution->awaited = source->name;
        json_set_string(source->summary, "whole", whole);
    }
    return NULL;
}

static struct error *resolve_sources(struct resolution *resolution, struct builder *builder)
{
    struct resolver *resolver = &resolution->stack->resolver;

    struct error *error = read_sources(resolution);

    if (error) {
        resolver->request = SOME_OTHER_REQUEST;
        resolver->retry_ms = 0;
        return error;
    }

    struct digest inputs = digest_of_inputs(resolution);
    resolution_set_freshness(resolution, &inputs);
    TRY(fetch_sources(resolution));
    if (resolution->awaited)
        return NULL;

    OWNED(free) char *summaries = json_print(resolution->summaries);
    OWNED(free) char *all = text_format("%s %s", inputs.text, summaries);
    struct digest input = digest_of(all, strlen(all));
    bool is_known = text_equal(input.text, resolver->input.text);

    /* An error stands until something changes or its retry is due. */
    if (is_known && (resolution->stack->model.desired || resolver->retry_ms != 0))
        return NULL;

    error = render_sources(resolution, input.text);
    if (!error && resolution->awaited)
        return NULL;
    resolver->input = input;
    return error ? error : resolution_build(resolution, builder);
}

/* After a restart, a Stack that is at rest is to stay so while its sources are looked at again. */
static struct error *presume_unchanged(struct stack *stack)
{
    struct model *model = &stack->model;
    const char *digest = json_string(stack->status, "desired.digest");

    if (!digest ||
        json_integer(stack->status, "observedGeneration", -1) != model->spec->generation ||
        !text_equal(model->spec->reconcile_request, model->ledger->handled_request))
        return NULL;
    TRY(store_load_revision(stack->services->client, model, digest));
    model->desired = model_revision(model, digest);
    return NULL;
}

static struct error *wait_for_task(const struct resolution *resolution)
{
    struct stack *stack = resolution->stack;
    struct model *model = &stack->model;
    bool is_first = !model->desired && !model->unresolved.reason;

    if (!resolution->is_new_request && !model_is_resolving(model))
        return NULL; /* a routine look at the sources, or a retry */
    model->desired = NULL;
    if (is_first)
        TRY(presume_unchanged(stack));
    if (!model->desired)
        obstacle_set(&model->unresolved, REASON_RESOLVING,
                     text_format("action %s: its source is being fetched and rendered",
                                 resolution->awaited));
    return NULL;
}

static struct error *conclude(const struct resolution *resolution, struct error *error)
{
    struct stack *stack = resolution->stack;

    stack->resolver.waiting = !error && resolution->awaited;
    if (api_is_transient(error)) {
        stack->resolver.input = (struct digest){0};
        return error; /* no answer is no reason to think that the source has changed */
    }
    if (error) {
        resolution_schedule_retry(resolution, error);
        if (error->kind != ERROR_INVALID_PAYLOAD)
            stack->resolver.input = (struct digest){0};
        set_unresolved(&stack->model,
                       error->kind == ERROR_INVALID_PAYLOAD ? REASON_INVALID_PAYLOAD
                                                            : REASON_SOURCE_FAILED,
                       error);
    } else if (resolution->awaited) {
        return wait_for_task(resolution);
    } else if (stack->model.desired) {
        stack->resolver.failures = 0;
        stack->resolver.retry_ms = 0;
    }
    return NULL;
}

static struct error *resolve_pin(struct stack *stack)
{
    struct model *model = &stack->model;
    const char *digest = model->spec->pinned_digest;

    TRY(store_load_revision(stack->services->client, model, digest));
    if (model_revision(model, digest) && map_has(&model->ledger->revisions, digest))
        model_desire(model, model_revision(model, digest));
    else
        set_unresolved(model, REASON_INVALID_SPEC,
                       error_new("pinnedDigest: the revision %s is not stored; the last three "
                                 "Completed ones in status.history are",
                                 digest));
    return NULL;
}

static struct error *resolve(struct stack *stack, const cJSON *actions)
{
    const struct stack_spec *spec = stack->model.spec;
    OWNED(builder_free) struct builder *builder = NULL;
    struct error *error =
        spec->pinned_digest ? NULL
                            : builder_new(spec->version, actions, spec->target_namespace, &builder);

    if (!builder) {
        stack->resolver =
            (struct resolver){.orders = stack->resolver.orders, .request = SOME_OTHER_REQUEST};
        if (error)
            set_unresolved(&stack->model, REASON_INVALID_SPEC, error);
        return error ? NULL : resolve_pin(stack);
    }

    struct resolution resolution = {stack, actions, .summaries = cJSON_CreateArray()};
    error = conclude(&resolution, resolve_sources(&resolution, builder));
    list_clear(&resolution.sources, source_free);
    cJSON_Delete(resolution.summaries);
    return error;
}

struct error *stack_resolve(struct stack *stack, cJSON *document)
{
    TRY(resolve(stack, json_get(document, "spec.actions")));
    stack->model.refreshing = stack->resolver.waiting;
    stack_drop_unused_orders(stack);
    return NULL;
}
