/* A source's files, laid out in a folder that nothing in them can point out of. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/error.h"
#include "evenkeel/base/list.h"
#include "evenkeel/base/map.h"

/* In the task's folder. */
#define TREE "source"

/* A zeroed one is ready for use. */
struct tree {
    size_t bytes;
    size_t entries;
    struct list links; /* made last, so that nothing is ever written through one */
    struct map loose;  /* the paths of the files that came in no archive */
};

/* Unpacks a tar or a tar.gz. Anything else becomes a file of that name. */
MUST_USE struct error *tree_add(struct tree *tree, const char *name, const struct buffer *bytes);
MUST_USE struct error *tree_finish(struct tree *tree);
void tree_done(struct tree *tree);
DEFINE_OWNED_VALUE(tree_done)

/* The file or folder that a source's `path`, which may be NULL, means. An archive that is one
 * folder, as a chart or a release is, is entered. */
MUST_USE struct error *tree_locate(const char *path, char **place);

/* `path`, with its links followed, if that is inside the tree. Errors call it `label`. */
MUST_USE struct error *tree_resolve(const char *path, const char *label, char **resolved);

/* For messages: the path without TREE. */
const char *tree_name(const char *path);

bool tree_is_folder(const char *path);
bool tree_has(const char *folder, const char *name);

/* Adds the paths in a folder, sorted, without those whose names start with a dot. */
void tree_list(const char *folder, struct list *paths);
