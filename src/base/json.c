#include "evenkeel/base/json.h"

#include "evenkeel/base/text.h"

#include <string.h>

void json_init(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = xmalloc, .free_fn = free});
}

static cJSON *member_n(const cJSON *object, const char *name, size_t length)
{
    if (!cJSON_IsObject(object))
        return NULL;
    for (cJSON *member = object->child; member; member = member->next)
        if (strncmp(member->string, name, length) == 0 && member->string[length] == '\0')
            return member;
    return NULL;
}

cJSON *json_member(const cJSON *object, const char *name)
{
    return member_n(object, name, strlen(name));
}

cJSON *json_get(const cJSON *value, const char *path)
{
    for (;;) {
        size_t length = strcspn(path, ".");
        cJSON *member = member_n(value, path, length);

        if (path[length] == '\0')
            return member;
        value = member;
        path += length + 1;
    }
}

const char *json_string(const cJSON *value, const char *path)
{
    return cJSON_GetStringValue(json_get(value, path));
}

const char *json_member_string(const cJSON *object, const char *name)
{
    return cJSON_GetStringValue(json_member(object, name));
}

int64_t json_integer(const cJSON *value, const char *path, int64_t if_absent)
{
    const cJSON *number = json_get(value, path);

    if (cJSON_IsNumber(number))
        return (int64_t)number->valuedouble;
    if (cJSON_IsRaw(number) && !json_is_any_string(number))
        return strtoll(number->valuestring, NULL, 10);
    return if_absent;
}

bool json_bool(const cJSON *value, const char *path, bool if_absent)
{
    const cJSON *flag = json_get(value, path);

    return cJSON_IsBool(flag) ? cJSON_IsTrue(flag) : if_absent;
}

cJSON *json_find(const cJSON *array, const char *path, const char *wanted)
{
    cJSON *element = NULL;

    cJSON_ArrayForEach (element, array)
        if (text_equal(json_string(element, path), wanted))
            return element;
    return NULL;
}

void json_set(cJSON *object, const char *name, cJSON *value)
{
    if (json_member(object, name))
        cJSON_ReplaceItemInObjectCaseSensitive(object, name, value);
    else if (!cJSON_AddItemToObject(object, name, value))
        cJSON_Delete(value);
}

void json_set_string(cJSON *object, const char *name, const char *text)
{
    if (!text_is_empty(text))
        json_set(object, name, cJSON_CreateString(text));
}

void json_set_integer(cJSON *object, const char *name, int64_t number)
{
    json_set(object, name, cJSON_CreateNumber((double)number));
}

void json_remove(cJSON *object, const char *name)
{
    cJSON_Delete(cJSON_DetachItemViaPointer(object, json_member(object, name)));
}

cJSON *json_ensure_object(cJSON *object, const char *name)
{
    if (!cJSON_IsObject(json_member(object, name)))
        json_set(object, name, cJSON_CreateObject());
    return json_member(object, name);
}

cJSON *json_append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();

    cJSON_AddItemToArray(array, object);
    return object;
}

bool json_is_any_string(const cJSON *value)
{
    return cJSON_IsString(value) || (cJSON_IsRaw(value) && value->valuestring[0] == '"');
}

struct ranked_member {
    cJSON *member;
    size_t position;
};

static int compare_members(const void *left, const void *right)
{
    const struct ranked_member *a = left;
    const struct ranked_member *b = right;
    int by_name = strcmp(a->member->string, b->member->string);

    if (by_name != 0)
        return by_name;
    return a->position < b->position ? -1 : 1;
}

static void sort_members(cJSON *object)
{
    size_t count = (size_t)cJSON_GetArraySize(object);
    OWNED(free) struct ranked_member *ranked = xcalloc(count, sizeof *ranked);

    for (size_t i = 0; i < count; i++)
        ranked[i] = (struct ranked_member){cJSON_DetachItemViaPointer(object, object->child), i};
    qsort(ranked, count, sizeof *ranked, compare_members);

    for (size_t i = 0; i < count; i++) {
        cJSON *member = ranked[i].member;

        if (i + 1 < count && text_equal(member->string, ranked[i + 1].member->string))
            cJSON_Delete(member);
        else
            cJSON_AddItemToArray(object, member); /* keeps the name that it has */
    }
}

void json_canonicalize(cJSON *value)
{
    cJSON *child = NULL;

    if (cJSON_IsObject(value) && value->child && value->child->next)
        sort_members(value);
    cJSON_ArrayForEach (child, value)
        json_canonicalize(child);
}

size_t json_depth(const cJSON *value)
{
    const cJSON *child = NULL;
    size_t deepest = 0;

    if (!cJSON_IsObject(value) && !cJSON_IsArray(value))
        return 0;
    cJSON_ArrayForEach (child, value) {
        size_t depth = json_depth(child);
        deepest = MAX(deepest, depth);
    }
    return deepest + 1;
}
