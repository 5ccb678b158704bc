/* JSON on cJSON, with its sharp edges covered.
 *
 * cJSON holds numbers as doubles and ends strings at U+0000. So that neither can alter a user's
 * object, json_parse() keeps such values as cJSON_Raw nodes, which print as they were read.
 *
 * A `path` is member names joined by dots. Getters lend, match case, and take NULL or a value of
 * the wrong type as absent. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/error.h"

#include <cJSON.h>
#include <stdbool.h>
#include <stdint.h>

DEFINE_OWNED(cJSON, cJSON_Delete)

/* Makes cJSON abort when memory runs out, like the rest of the program. */
void json_init(void);

/* Exactly one value, with nothing but white space after it. */
MUST_USE struct error *json_parse(const char *text, size_t length, cJSON **value);

/* The first of several values, or NULL. `used` is where it ends, or where the mistake is. */
cJSON *json_parse_first(const char *text, size_t length, size_t *used);

/* Compact, and safe to read as YAML, which is how the API server reads an apply. */
char *json_print(const cJSON *value);

/* JSON lines, one value each. The first takes over `value`; the second moves `at` on. */
void json_lines_add(struct buffer *lines, cJSON *value);
MUST_USE struct error *json_lines_next(const char **at, cJSON **value);

cJSON *json_member(const cJSON *object, const char *name);
cJSON *json_get(const cJSON *value, const char *path);
const char *json_string(const cJSON *value, const char *path);
int64_t json_integer(const cJSON *value, const char *path, int64_t if_absent);
bool json_bool(const cJSON *value, const char *path, bool if_absent);
const char *json_member_string(const cJSON *object, const char *name);

/* The first element of `array` whose string at `path` equals `wanted`. */
cJSON *json_find(const cJSON *array, const char *path, const char *wanted);

/* Adds or replaces a member, and takes over `value`. A NULL or empty string sets nothing. */
void json_set(cJSON *object, const char *name, cJSON *value);
void json_set_string(cJSON *object, const char *name, const char *text);
void json_set_integer(cJSON *object, const char *name, int64_t number);
void json_remove(cJSON *object, const char *name);

/* The member of that name, made an empty object first unless it is an object. */
cJSON *json_ensure_object(cJSON *object, const char *name);

/* Adds an empty object to an array and lends it. */
cJSON *json_append_object(cJSON *array);

/* `bytes` may hold NULs. */
cJSON *json_new_string(const char *bytes, size_t length);

/* `literal` is a JSON number, and is printed digit for digit. */
cJSON *json_new_number(const char *literal);

/* True for the strings that json_string() cannot lend, too. */
bool json_is_any_string(const cJSON *value);

/* Adds the bytes of any string, NULs included, to a buffer. */
void json_string_bytes(const cJSON *value, struct buffer *bytes);

/* Sorts every object's members by name. Of those that share a name, the last stays. */
void json_canonicalize(cJSON *value);

size_t json_depth(const cJSON *value);
