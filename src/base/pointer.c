#include "evenkeel/base/pointer.h"

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/text.h"

#include <string.h>

char *pointer_next(const char **pointer)
{
    struct buffer segment = {0};
    const char *at = *pointer;

    if (*at != '/')
        return NULL;
    for (at++; *at && *at != '/'; at++) {
        if (at[0] == '~' && (at[1] == '0' || at[1] == '1'))
            buffer_add_text(&segment, *++at == '0' ? "~" : "/");
        else
            buffer_add(&segment, at, 1);
    }
    *pointer = at;
    return buffer_take(&segment);
}

cJSON *pointer_step(const cJSON *value, const char *segment)
{
    size_t digits = strspn(segment, "0123456789");

    if (!cJSON_IsArray(value))
        return json_member(value, segment);
    if (digits == 0 || digits > 9 || segment[digits] != '\0')
        return NULL;
    return cJSON_GetArrayItem(value, (int)strtol(segment, NULL, 10));
}

cJSON *pointer_get(const cJSON *value, const char *pointer)
{
    OWNED(free) char *segment = pointer_next(&pointer);
    cJSON *child = segment ? pointer_step(value, segment) : NULL;

    return child && *pointer ? pointer_get(child, pointer) : child;
}

char *pointer_join(const char *pointer, const char *segment)
{
    struct buffer joined = {0};

    buffer_printf(&joined, "%s/", pointer);
    for (; *segment; segment++) {
        if (*segment == '~' || *segment == '/')
            buffer_add_text(&joined, *segment == '~' ? "~0" : "~1");
        else
            buffer_add(&joined, segment, 1);
    }
    return buffer_take(&joined);
}

void pointer_set(cJSON *root, const char *pointer, cJSON *value)
{
    OWNED(free) char *segment = pointer_next(&pointer);
    cJSON *child = segment ? pointer_step(root, segment) : NULL;

    if (!segment || (!child && !cJSON_IsObject(root)))
        cJSON_Delete(value);
    else if (*pointer)
        pointer_set(child ? child : json_ensure_object(root, segment), pointer, value);
    else if (cJSON_IsObject(root))
        json_set(root, segment, value);
    else
        cJSON_ReplaceItemViaPointer(root, child, value);
}

void pointer_remove(cJSON *root, const char *pointer)
{
    OWNED(free) char *segment = pointer_next(&pointer);

    if (!root || !segment)
        return;
    if (*pointer)
        pointer_remove(pointer_step(root, segment), pointer);
    else
        json_remove(root, segment);
}

void patch_add(cJSON *patch, const char *operation, const char *pointer, cJSON *value)
{
    cJSON *step = json_append_object(patch);

    json_set_string(step, "op", operation);
    json_set_string(step, "path", pointer);
    if (value)
        json_set(step, "value", value);
}
