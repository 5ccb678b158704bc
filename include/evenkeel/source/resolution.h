/* One go at resolving a Stack's sources, as the files that take part in it share it. */
#pragma once

#include "evenkeel/controller/stack/stack.h"

struct resolution {
    struct stack *stack;
    const cJSON *actions; /* lent from the Stack */
    struct list sources;  /* one per action */
    cJSON *summaries;     /* the revision's `sources` */
    bool is_new_request;
    const char *awaited; /* the first action whose source is not at hand, or NULL */
};

/* freshness.c. `inputs` stands for all that decides the revision, remote content aside. */
void resolution_set_freshness(struct resolution *resolution, const struct digest *inputs);
void resolution_schedule_retry(const struct resolution *resolution, const struct error *error);

/* build.c: sets the model's desired revision, or `awaited` if it has to wait for its turn. */
MUST_USE struct error *resolution_build(struct resolution *resolution, struct builder *builder);
