/* Files. Results are added to the end of the buffer given. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/error.h"

/* Meant for configuration and credentials: more than 16 MiB is an error. */
MUST_USE struct error *file_read(const char *path, struct buffer *contents);
MUST_USE struct error *file_read_up_to(const char *path, size_t limit, struct buffer *contents);
MUST_USE struct error *file_read_input(size_t limit, struct buffer *contents);

/* For its owner alone, with the folders on the way. It does not write through a link. */
MUST_USE struct error *file_write(const char *path, const void *bytes, size_t length);
void file_make_parents(const char *path);

void file_remove_tree(const char *path);
const char *file_temporary_folder(void);
