/* Strings. Those returned as `char *` belong to the caller. The predicates take NULL as "". */
#pragma once

#include "evenkeel/base/memory.h"

#include <stdarg.h>
#include <stdbool.h>

/* A copy of NULL is NULL. */
char *text_copy(const char *text);
char *text_copy_n(const char *text, size_t length);
PRINTF_LIKE(1, 2) char *text_format(const char *format, ...);
PRINTF_LIKE(1, 0) char *text_vformat(const char *format, va_list arguments);

/* With every `part`, which must not be empty, replaced. */
char *text_substitute(const char *text, const char *part, const char *replacement);

/* Frees the string in `slot` and puts `owned` there. */
void text_replace(char **slot, char *owned);

static inline bool text_is_empty(const char *text)
{
    return !text || !*text;
}

bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
bool text_contains(const char *text, const char *part);

/* `choices` ends with NULL. */
bool text_is_one_of(const char *text, const char *const *choices);
bool text_contains_one_of(const char *text, const char *const *choices);
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

const char *text_or(const char *text, const char *if_empty);

/* Makes anyone's text fit for a status, a log or a terminal: valid UTF-8 with no control
 * characters, cut with "..." to at most `limit` bytes. */
char *text_one_line(const char *text, size_t limit);

/* Percent-encodes everything that could end a path segment or a query value. */
char *text_url_escape(const char *text);

/* The length of the UTF-8 sequence at `text`, whose value goes to `codepoint`; 0 if invalid. */
size_t text_decode_utf8(const char *text, size_t available, unsigned long *codepoint);
bool text_is_utf8(const char *text, size_t length);
