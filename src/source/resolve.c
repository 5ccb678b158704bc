#include "resolution.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#include <string.h>

void resolver_init(struct resolver *resolver, struct task_cache *cache, const char *subscriber)
{
    *resolver = (struct resolver){.cache = cache, .subscriber = subscriber};
}

/* Between two runs, no task counts as used. */
void resolver_done(struct resolver *resolver)
{
    resolver_drop_unused_tasks(resolver);
}

void resolver_reset(struct resolver *resolver)
{
    resolver_drop_unused_tasks(resolver);
    resolver->memory = (struct resolver_memory){.has_run = true};
}

void resolver_forget_result(struct resolver *resolver)
{
    resolver->memory.input = (struct digest){0};
}

int64_t resolver_retry_ms(const struct resolver *resolver)
{
    return resolver->memory.retry_ms != 0 ? resolver->memory.retry_ms : NEVER_MS;
}

void resolve_result_done(struct resolve_result *result)
{
    revision_free(result->revision);
    free(result->obstacle.message);
    events_clear(&result->events);
}

void resolution_done(struct resolution *resolution)
{
    list_clear(&resolution->sources, source_free);
    cJSON_Delete(resolution->summaries);
}

static struct error *read_sources(struct resolution *resolution)
{
    const cJSON *action = NULL;

    cJSON_ArrayForEach (action, resolution->inputs->actions) {
        struct source *source = source_new(action);

        list_add(&resolution->sources, source);
        TRY(error_wrap(source_read(source, &resolution->inputs->reader), "action %s",
                       source->name));
    }
    return NULL;
}

/* All that decides the revision, remote content aside. */
static struct digest digest_of_inputs(const struct resolution *resolution)
{
    const struct stack_spec *spec = resolution->inputs->spec;
    OWNED(free) char *actions = json_print(resolution->inputs->actions);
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
                        source_render_input(source, resolution->inputs->spec).text);
}

/* Every source is asked for, so that they are fetched side by side and stay subscribed to. */
static struct error *fetch_sources(struct resolution *resolution)
{
    struct error *first = NULL;

    LIST_FOREACH (struct source, source, &resolution->sources) {
        OWNED(error_free)
        struct error *error = source->kind->is_remote ? resolution_fetch(resolution, source) : NULL;

        if (error && !first)
            first = error_wrap(TAKE(error), "action %s", source->name);
        if (source->kind->is_remote && !source->download && !resolution->awaited)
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

static struct error *load_earlier(struct resolution *resolution)
{
    const struct resolve_inputs *inputs = resolution->inputs;
    struct error *error = inputs->load_earlier(inputs->reader.context, &resolution->earlier);

    resolution->is_interrupted = error != NULL;
    return error;
}

/* A source is rendered once for a given input, however often the operator restarts. */
static struct error *render_sources(struct resolution *resolution, const char *whole)
{
    const struct earlier_revisions *earlier = &resolution->earlier;

    LIST_FOREACH (struct source, source, &resolution->sources) {
        if (!json_member(source->summary, "input"))
            continue;
        TRY(load_earlier(resolution));
        if (!take_if_rendered_in(source, earlier->completed, whole) &&
            !take_if_rendered_in(source, earlier->desired, whole) &&
            !take_if_rendered_in(source, earlier->partial, whole))
            TRY(error_wrap(resolution_render(resolution, source), "action %s", source->name));
        if (!source->earlier && !source->rendered && !resolution->awaited)
            resolution->awaited = source->name;
        json_set_string(source->summary, "whole", whole);
    }
    return NULL;
}

static struct error *resolve_sources(struct resolution *resolution, struct builder *builder)
{
    struct resolver_memory *memory = &resolution->resolver->memory;
    struct error *error = read_sources(resolution);

    if (error && !api_is_transient(error)) {
        memory->request = 0;
        memory->retry_ms = 0;
    }
    TRY(error);

    struct digest inputs = digest_of_inputs(resolution);
    resolution_set_freshness(resolution, &inputs);
    TRY(fetch_sources(resolution));
    if (resolution->awaited)
        return NULL;

    OWNED(free) char *summaries = json_print(resolution->summaries);
    OWNED(free) char *all = text_format("%s %s", inputs.text, summaries);
    struct digest input = digest_of(all, strlen(all));

    /* A failure stands until something changes or its retry is due. */
    if (text_equal(input.text, memory->input.text) &&
        (resolution->inputs->has_revision || memory->retry_ms != 0))
        return NULL;

    error = render_sources(resolution, input.text);
    if (!error && resolution->awaited)
        return NULL;
    memory->input = input;
    return error ? error : resolution_build(resolution, builder);
}

static void fail(struct resolve_result *result, enum reason reason, const struct error *error)
{
    result->state = RESOLVE_FAILED;
    obstacle_set(&result->obstacle, reason, text_copy(error->message));
}

static void conclude(const struct resolution *resolution, const struct error *error)
{
    struct resolver_memory *memory = &resolution->resolver->memory;
    struct resolve_result *result = resolution->result;

    memory->has_run = true;
    memory->is_waiting = !error && resolution->awaited;
    if (error) {
        bool is_invalid = error_is(error, ERROR_INVALID_PAYLOAD);

        resolution_schedule_retry(resolution, error);
        if (!is_invalid)
            resolver_forget_result(resolution->resolver);
        fail(result, is_invalid ? REASON_INVALID_PAYLOAD : REASON_SOURCE_FAILED, error);
    } else if (resolution->awaited) {
        result->state = RESOLVE_PENDING;
        obstacle_set(&result->obstacle, REASON_RESOLVING,
                     text_format("action %s: its source is being fetched and rendered",
                                 resolution->awaited));
    } else if (result->revision || resolution->inputs->has_revision) {
        result->state = result->revision ? RESOLVE_BUILT : RESOLVE_UNCHANGED;
        memory->failures = 0;
        memory->retry_ms = 0;
    }
}

struct error *resolver_run(struct resolver *resolver, const struct resolve_inputs *inputs,
                           struct resolve_result *result)
{
    OWNED(resolution_done)
    struct resolution resolution = {resolver, inputs, result, .summaries = cJSON_CreateArray()};
    OWNED(builder_free) struct builder *builder = NULL;
    OWNED(error_free)
    struct error *error = builder_new(inputs->spec->version, inputs->actions,
                                      inputs->spec->target_namespace, &builder);

    if (error) {
        resolver_reset(resolver);
        fail(result, REASON_INVALID_SPEC, error);
        return NULL;
    }

    error = resolve_sources(&resolution, builder);
    if (api_is_transient(error) || resolution.is_interrupted) {
        /* Its tasks go on, though this run has not asked for them all. */
        MAP_FOREACH (slot, &resolver->tasks)
            *(bool *)slot->value = false;
        resolver_forget_result(resolver);
        return TAKE(error);
    }
    conclude(&resolution, error);
    resolver_drop_unused_tasks(resolver);
    return NULL;
}
