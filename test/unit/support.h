/* cmocka, with the headers that it needs first, and helpers that most tests use. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "evenkeel/base/json.h"
#include "evenkeel/base/text.h"

#define UNUSED __attribute__((unused))

/* Tests write JSON with single quotes, which need no escaping in C. */
char *with_double_quotes(const char *text);
PRINTF_LIKE(1, 2) cJSON *json_of(const char *format, ...);

/* The error for an API server's Status with that code and message. */
struct error *status_error(int code, const char *message);

/* These take over the error or the text. */
#define assert_ok(error) check_ok(error, __FILE__, __LINE__)
#define assert_error(error, part) check_error(error, part, __FILE__, __LINE__)
#define assert_text(text, expected) check_text(text, expected, __FILE__, __LINE__)

/* `expected` is as for json_of(). The order of members does not count. */
#define assert_json(value, expected) check_json(value, expected, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

void check_ok(struct error *error, const char *file, int line);
void check_error(struct error *error, const char *part, const char *file, int line);
void check_text(char *text, const char *expected, const char *file, int line);
void check_json(const cJSON *value, const char *expected, const char *file, int line);
void check_contains(const char *text, const char *part, const char *file, int line);
