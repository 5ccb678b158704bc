/* The objects that a source has yielded so far, as text, so that they are never one tree. */
#pragma once

#include "evenkeel/base/json.h"
#include "evenkeel/base/list.h"
#include "evenkeel/base/map.h"
#include "evenkeel/payload/manifest.h"

struct rendered {
    char *file;
    size_t line; /* or 0 */
    char *text;  /* JSON */
};

/* A zeroed one is ready for use. */
struct objects {
    struct list all;
    size_t bytes;
    size_t work; /* spent on reading, out of MANIFEST_BUDGET */
};

MUST_USE struct error *objects_add(struct objects *objects, const char *file, size_t line,
                                   const cJSON *object);

/* As manifest_read(), within what is left of the budget. */
MUST_USE struct error *objects_visit(struct objects *objects, const char *bytes, size_t length,
                                     manifest_visitor visit, void *context);

/* Adds those of a manifest. With `has_lines`, the user has a file in which to find its lines. */
MUST_USE struct error *objects_read(struct objects *objects, const char *file,
                                    const struct buffer *bytes, bool has_lines);

/* By its name. */
bool objects_is_manifest(const char *path);

/* Reads a file, or the manifests below a folder. Files in `every_one_of` count whatever their
 * names. */
MUST_USE struct error *objects_read_path(struct objects *objects, const char *path,
                                         const struct map *every_one_of);

void objects_done(struct objects *objects);
DEFINE_OWNED_VALUE(objects_done)

/* The caller frees it. */
cJSON *rendered_object(const struct rendered *rendered);
