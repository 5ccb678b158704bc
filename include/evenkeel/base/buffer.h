/* A growing run of bytes, kept NUL-terminated. A zeroed one is empty and ready for use. */
#pragma once

#include "evenkeel/base/memory.h"

struct buffer {
    char *data; /* NULL until something is added */
    size_t length;
    size_t capacity;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Makes room for `length` more bytes and returns where they go. buffer_commit() counts them. */
char *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_commit(struct buffer *buffer, size_t length);

void buffer_drop_front(struct buffer *buffer, size_t length);

/* Gives back the spare room of a buffer that is complete, and is to be kept. */
void buffer_shrink(struct buffer *buffer);

/* Neither returns NULL. The first lends; the second hands over and leaves the buffer empty. */
const char *buffer_text(const struct buffer *buffer);
char *buffer_take(struct buffer *buffer);

void buffer_done(struct buffer *buffer);
DEFINE_OWNED_VALUE(buffer_done)
