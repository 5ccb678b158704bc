/* JSON pointers (RFC 6901) and JSON patches (RFC 6902). */
#pragma once

#include "evenkeel/base/json.h"

/* Returns the first segment, unescaped, and moves `pointer` past it. NULL at the end. */
char *pointer_next(const char **pointer);

/* The member or element of `value` that one segment names. */
cJSON *pointer_step(const cJSON *value, const char *segment);
cJSON *pointer_get(const cJSON *value, const char *pointer);

/* `pointer` with one more segment. */
char *pointer_join(const char *pointer, const char *segment);

/* Takes over `value`, and makes the objects on the way. Does nothing past the end of an array. */
void pointer_set(cJSON *root, const char *pointer, cJSON *value);

/* Removes a member of an object. Elements of arrays stay, since the others would move. */
void pointer_remove(cJSON *root, const char *pointer);

/* Appends an operation to a JSON patch, and takes over `value`, which is NULL for "remove". */
void patch_add(cJSON *patch, const char *operation, const char *pointer, cJSON *value);
