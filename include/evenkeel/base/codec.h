/* Base64, gzip and text encodings. Results are added to the end of `out`. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/error.h"

#include <stdbool.h>

char *base64_encode(const void *bytes, size_t length);

/* Line breaks in `text` are skipped. */
MUST_USE struct error *base64_decode(const char *text, struct buffer *out);

bool gzip_detect(const void *bytes, size_t length);
void gzip_compress(const void *bytes, size_t length, struct buffer *out);

/* Stops with an error as soon as the result would pass `limit` bytes. */
MUST_USE struct error *gzip_decompress(const void *bytes, size_t length, size_t limit,
                                       struct buffer *out);

/* The same, but hands the result to `visit` piece by piece. */
typedef struct error *(*gzip_visitor)(void *context, const char *bytes, size_t length);
MUST_USE struct error *gzip_read(const void *bytes, size_t length, size_t limit, gzip_visitor visit,
                                 void *context);

/* Fills `out` with the start of the result, as far as there is one, and returns its length. */
size_t gzip_peek(const void *bytes, size_t length, void *out, size_t room);

/* UTF-16 that starts with a byte-order mark, to UTF-8 without one. */
MUST_USE struct error *utf16_decode(const void *bytes, size_t length, struct buffer *out);
