/* Building the desired revision, with no more memory at a time than one large payload takes. */
#include "evenkeel/source/resolution.h"

#include "evenkeel/base/text.h"
#include "evenkeel/payload/weight.h"

#include <stdatomic.h>

#define LARGE_PAYLOAD (16 * MIB)
#define TURN_RETRY_MS SECOND_MS

static void keep_revision(struct model *model, struct revision *revision)
{
    const struct revision *twin = model_revision(model, revision->digest.text);

    /* The same objects from a new commit: the stored copy has to say which. */
    if (revision_is_rendered(revision) &&
        map_has(&model->ledger->revisions, revision->digest.text) &&
        (!twin || !cJSON_Compare(twin->sources, revision->sources, true)))
        ledger_keep_revision(model->ledger, revision->digest.text)->blob = (struct blob){0};
    model_desire(model, model_keep_revision(model, revision));
}

static struct error *as_refusal(struct error *error)
{
    if (error_is(error, ERROR_OTHER))
        error->kind = ERROR_INVALID_PAYLOAD;
    return error;
}

static struct error *build_with(struct resolution *resolution, struct builder *builder)
{
    struct stack *stack = resolution->stack;
    struct error *error = stack_assemble(stack, builder, &resolution->sources);

    if (!error)
        keep_revision(&stack->model, builder_finish(builder, TAKE(resolution->summaries)));
    return as_refusal(error);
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
    const struct stack_spec *spec = resolution->stack->model.spec;
    struct resolver *resolver = &resolution->stack->resolver;
    OWNED(builder_free) struct builder *unlimited = NULL;

    builder_limit_reading(builder, LARGE_PAYLOAD);

    OWNED(error_free) struct error *error = build_with(resolution, builder);
    if (!error || !builder_has_read_its_limit(builder))
        return TAKE(error);
    TRY(builder_new(spec->version, resolution->actions, spec->target_namespace, &unlimited));
    if (atomic_flag_test_and_set(&turn_is_taken)) {
        resolution->awaited = json_string(resolution->actions->child, "name");
        resolver->input = (struct digest){0};
        resolver->retry_ms = clock_steady_ms() + jitter_ms(TURN_RETRY_MS);
        return NULL;
    }
    error_replace(&error, as_refusal(weigh(&resolution->sources)));
    if (!error)
        error = build_with(resolution, unlimited);
    atomic_flag_clear(&turn_is_taken);
    return TAKE(error);
}
