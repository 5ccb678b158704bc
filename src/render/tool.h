/* Runs git, helm or kustomize from PATH, with no shell, in the task's folder. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/error.h"
#include "evenkeel/base/list.h"

/* For evenkeel-render and for each of its tools. */
#define MEMORY_LIMIT (768 * MIB)

struct tool {
    struct list arguments; /* the program's name first */
    bool confined;         /* no sockets, and no files outside the task's folder */
};

PRINTF_LIKE(2, 3) void tool_add(struct tool *tool, const char *format, ...);

/* `words` ends with NULL. */
void tool_add_all(struct tool *tool, const char *const *words);

/* An error has what the tool said on its standard error. `output` may be NULL. */
MUST_USE struct error *tool_run(const struct tool *tool, struct buffer *output);

void tool_done(struct tool *tool);
DEFINE_OWNED_VALUE(tool_done)

/* confine.c: for a child between fork() and exec(). */
bool confine_self(const char *program);
