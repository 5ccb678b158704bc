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

/* For a first try that cannot take much memory: it fails once it has read this much. */
void builder_limit_reading(struct builder *builder, size_t bytes);
bool builder_has_read_its_limit(const struct builder *builder);

/* Actions must be fed in order. `file` says where the objects come from, for messages. */
MUST_USE struct error *builder_add_manifest(struct builder *builder, unsigned action,
                                            const char *file, const struct buffer *bytes);
MUST_USE struct error *builder_add_object(struct builder *builder, unsigned action,
                                          const char *file, cJSON *object);

/* Of `place`, the action, file, line and phase count. */
MUST_USE struct error *builder_add_rendered(struct builder *builder, struct item place,
                                            cJSON *object);

void builder_set_release(struct builder *builder, unsigned action, struct rival release);

/* The key that an object will get. It must have passed normalize_object(). */
char *builder_key_of(const struct builder *builder, const cJSON *object);

/* How many objects have been fed, with and without the repeats. */
size_t builder_objects_seen(const struct builder *builder);
size_t builder_objects_kept(const struct builder *builder);

/* Takes over `sources`, which is kept for status. The builder is of no more use afterwards. */
struct revision *builder_finish(struct builder *builder, cJSON *sources);
