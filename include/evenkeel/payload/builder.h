/* Builds a revision from manifests, one object at a time, and holds it to the payload's limits. */
#pragma once

#include "evenkeel/payload/revision.h"

struct builder;

/* `actions` is shaped like a Stack's spec.actions. `version` may be NULL. `namespace` is for the
 * objects that name none, and must outlive the builder. */
MUST_USE struct error *builder_new(const char *version, const cJSON *actions, const char *namespace,
                                   struct builder **builder);
void builder_free(struct builder *builder);
DEFINE_OWNED(struct builder, builder_free)

/* Actions must be fed in order. `file` says where the objects come from, for messages. */
MUST_USE struct error *builder_add_manifest(struct builder *builder, unsigned action,
                                            const char *file, const struct buffer *bytes);
MUST_USE struct error *builder_add_object(struct builder *builder, unsigned action,
                                          const char *file, cJSON *object);

/* How many objects have been fed, repeats included. */
size_t builder_objects_seen(const struct builder *builder);

/* Takes over `sources`, which is kept for status. The builder is of no more use afterwards. */
struct revision *builder_finish(struct builder *builder, cJSON *sources);
