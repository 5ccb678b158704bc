#include "evenkeel/payload/generated.h"

#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"

#include <string.h>

static void find_below(const cJSON *first, const cJSON *second, const char *pointer,
                       cJSON *pointers)
{
    bool both_objects = cJSON_IsObject(first) && cJSON_IsObject(second);
    bool like_arrays = cJSON_IsArray(first) && cJSON_IsArray(second) &&
                       cJSON_GetArraySize(first) == cJSON_GetArraySize(second);
    const cJSON *twin = second ? second->child : NULL;
    const cJSON *child = NULL;
    size_t index = 0;

    if (!second || text_ends_with(pointer, "/template/metadata/annotations"))
        return;
    if (!both_objects && !like_arrays) {
        if (!cJSON_Compare(first, second, true))
            cJSON_AddItemToArray(pointers, cJSON_CreateString(pointer));
        return;
    }
    cJSON_ArrayForEach (child, first) {
        OWNED(free) char *position = text_format("%zu", index++);
        OWNED(free) char *below = pointer_join(pointer, both_objects ? child->string : position);

        /* Members are nearly always in the same order, and looking each up would be quadratic. */
        if (both_objects && (!twin || !text_equal(twin->string, child->string)))
            twin = json_member(second, child->string);
        find_below(child, twin, below, pointers);
        twin = twin ? twin->next : NULL;
    }
}

void generated_find(const cJSON *first, const cJSON *second, cJSON *pointers)
{
    find_below(first, second, "", pointers);
}

static bool has_equal(const cJSON *array, const cJSON *value)
{
    const cJSON *element = NULL;

    cJSON_ArrayForEach (element, array)
        if (cJSON_Compare(element, value, true))
            return true;
    return false;
}

/* Whether both are "--flag=...". */
static bool set_the_same_flag(const char *a, const char *b)
{
    size_t length = a ? strcspn(a, "=") : 0;

    return a && b && a[0] == '-' && a[length] == '=' && strncmp(a, b, length + 1) == 0;
}

/* A new revision may move an element. It is known by its name, its flag or the one before it, and
 * by its position only in an array that has kept its length. */
static const cJSON *counterpart(const cJSON *array, const char *segment, const cJSON *earlier)
{
    const cJSON *element = pointer_step(array, segment);
    const cJSON *other = NULL;

    if (!element || !cJSON_IsArray(earlier))
        return NULL;
    if (json_string(element, "name"))
        return json_find(earlier, "name", json_string(element, "name"));
    cJSON_ArrayForEach (other, earlier)
        if (set_the_same_flag(cJSON_GetStringValue(element), cJSON_GetStringValue(other)) &&
            !has_equal(array, other))
            return other;
    cJSON_ArrayForEach (other, earlier)
        if (element != array->child && other->next && cJSON_Compare(other, element->prev, true) &&
            !has_equal(array, other->next))
            return other->next;
    other = cJSON_GetArraySize(array) == cJSON_GetArraySize(earlier)
                ? pointer_step(earlier, segment)
                : NULL;
    return other && !has_equal(array, other) ? other : NULL;
}

bool generated_keep(cJSON *object, const cJSON *earlier, const char *pointer)
{
    const char *rest = pointer;
    const cJSON *own = object;

    while (own && earlier && *rest == '/') {
        OWNED(free) char *segment = pointer_next(&rest);

        earlier =
            cJSON_IsArray(own) ? counterpart(own, segment, earlier) : json_member(earlier, segment);
        own = pointer_step(own, segment);
    }
    if (!own || !earlier)
        return false;
    pointer_set(object, pointer, cJSON_Duplicate(earlier, true));
    return true;
}
