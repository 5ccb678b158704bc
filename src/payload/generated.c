#include "evenkeel/payload/generated.h"

#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"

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

bool generated_keep(cJSON *object, const cJSON *earlier, const char *pointer)
{
    const char *rest = pointer;
    const cJSON *own = object;

    while (own && earlier && *rest == '/') {
        OWNED(free) char *segment = pointer_next(&rest);
        const char *name =
            cJSON_IsArray(own) ? json_string(pointer_step(own, segment), "name") : NULL;

        own = pointer_step(own, segment);
        earlier = name ? json_find(earlier, "name", name) : pointer_step(earlier, segment);
    }
    if (!own || !earlier)
        return false;
    pointer_set(object, pointer, cJSON_Duplicate(earlier, true));
    return true;
}
