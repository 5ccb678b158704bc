/* Building the desired revision, with no more memory at a time than one large payload takes. */
#include "resolution.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/weight.h"

#include <stdatomic.h>

#define LARGE_PAYLOAD (16 * MIB)
#define TURN_RETRY_MS SECOND_MS

static struct error *as_invalid_payload(struct error *error)
{
    if (error_is(error, ERROR_OTHER))
        error->kind = ERROR_INVALID_PAYLOAD;
    return error;
}

static struct error *build_with(struct resolution *resolution, struct builder *builder)
{
    events_clear(&resolution->result->events); /* of a first try */

    struct error *error = resolution_assemble(resolution, builder);
    if (!error)
        resolution->result->revision = builder_finish(builder, TAKE(resolution->summaries));
    return as_invalid_payload(error);
}

static struct error *weigh(const struct list *sources)
{
    size_t weight = 0;

    LIST_FOREACH (struct source, source, sources) {
        if (source_needs_rendering(source))
            continue;
        LIST_FOREACH (struct source_file, file, &source->files)
            TRY(error_wrap(manifest_weigh(&file->bytes, &weight), "action %s: %s", source->name,
                           file->place));
    }
    return NULL;
}

/* A few kilobytes can unpack to a gigabyte of memory before a limit stops them. So large payloads
 * take turns, and wait for theirs outside the workers. */
struct error *resolution_build(struct resolution *resolution, struct builder *builder)
{
    static atomic_flag turn_is_taken = ATOMIC_FLAG_INIT;
    const struct stack_spec *spec = resolution->inputs->spec;
    struct resolver_memory *memory = &resolution->resolver->memory;
    OWNED(builder_free) struct builder *unlimited = NULL;

    builder_limit_reading(builder, LARGE_PAYLOAD);

    OWNED(error_free) struct error *error = build_with(resolution, builder);
    if (!error || !builder_has_read_its_limit(builder))
        return TAKE(error);
    TRY(builder_new(spec->version, resolution->inputs->actions, spec->target_namespace,
                    &unlimited));
    if (atomic_flag_test_and_set(&turn_is_taken)) {
        resolution->awaited = json_string(resolution->inputs->actions->child, "name");
        memory->input = (struct digest){0};
        memory->retry_ms = clock_steady_ms() + jitter_ms(TURN_RETRY_MS);
        return NULL;
    }
    error_replace(&error, as_invalid_payload(weigh(&resolution->sources)));
    if (!error)
        error = build_with(resolution, unlimited);
    atomic_flag_clear(&turn_is_taken);
    return TAKE(error);
}
