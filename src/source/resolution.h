/* One run of a resolver, as the files of this folder share it. */
#pragma once

#include "evenkeel/source/resolve.h"

struct resolution {
    struct resolver *resolver; /* NULL for a local file */
    const struct resolve_inputs *inputs;
    struct resolve_result *result;
    struct earlier_revisions earlier;
    struct list sources; /* one per action */
    cJSON *summaries;    /* the revision's `sources` */
    const char *awaited; /* the first action whose source is not at hand, or NULL */
    bool is_interrupted; /* the earlier revisions could not be loaded */
};

void resolution_done(struct resolution *resolution);
DEFINE_OWNED_VALUE(resolution_done)

/* freshness.c. `inputs` stands for all that decides the revision, remote content aside. */
void resolution_set_freshness(struct resolution *resolution, const struct digest *inputs);
void resolution_schedule_retry(const struct resolution *resolution, const struct error *error);

/* tasks.c. The first two set the source's `download` and `rendered`, or leave them NULL until the
 * Stack is woken. The third gives up the tasks that have not been asked for since its last call. */
MUST_USE struct error *resolution_fetch(struct resolution *resolution, struct source *source);
MUST_USE struct error *resolution_render(struct resolution *resolution, struct source *source);
void resolver_drop_unused_tasks(struct resolver *resolver);

MUST_USE struct error *resolution_render_task(const struct resolution *resolution,
                                              const struct source *source,
                                              struct task_message **task);
struct digest source_render_input(const struct source *source, const struct stack_spec *spec);
struct rival source_release(const struct source *source, const struct stack_spec *spec);

/* assemble.c: feeds the objects of every source to the builder. */
MUST_USE struct error *resolution_assemble(const struct resolution *resolution,
                                           struct builder *builder);

/* build.c: sets the result's revision, or `awaited` if it has to wait for its turn. */
MUST_USE struct error *resolution_build(struct resolution *resolution, struct builder *builder);
