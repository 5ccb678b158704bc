#include "evenkeel/base/buffer.h"

#include "evenkeel/base/text.h"

#include <string.h>

char *buffer_reserve(struct buffer *buffer, size_t length)
{
    size_t needed = buffer->length + length + 1;

    if (needed > buffer->capacity) {
        buffer->capacity = MAX(needed, buffer->capacity * 2);
        buffer->data = xrealloc(buffer->data, buffer->capacity);
    }
    return buffer->data + buffer->length;
}

void buffer_commit(struct buffer *buffer, size_t length)
{
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    if (length == 0)
        return;
    memcpy(buffer_reserve(buffer, length), bytes, length);
    buffer_commit(buffer, length);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    OWNED(free) char *text = text_vformat(format, arguments);
    va_end(arguments);
    buffer_add_text(buffer, text);
}

void buffer_drop_front(struct buffer *buffer, size_t length)
{
    if (length == buffer->length) {
        buffer_done(buffer);
    } else if (length > 0) {
        buffer->length -= length;
        memmove(buffer->data, buffer->data + length, buffer->length + 1);
    }
}

void buffer_shrink(struct buffer *buffer)
{
    if (buffer->data) {
        buffer->capacity = buffer->length + 1;
        buffer->data = xrealloc(buffer->data, buffer->capacity);
    }
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->length > 0 ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    char *text = xrealloc(buffer->data, buffer->length + 1);

    text[buffer->length] = '\0';
    *buffer = (struct buffer){0};
    return text;
}

void buffer_done(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
