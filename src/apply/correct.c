#include "correct.h"

#include "evenkeel/base/map.h"
#include "evenkeel/base/text.h"

#include <string.h>

#define DUPLICATE ": duplicate entries for key "

/* What follows `name` in a path that starts with it, or NULL. A name may itself hold dots. */
static const char *after_name(const char *path, const char *name)
{
    if (!text_starts_with(path, name))
        return NULL;
    path += strlen(name);
    return strchr(".[:", *path) ? path : NULL;
}

/* Reads a list element's key, such as [port=80,protocol="TCP"], into `key`. An element of a set,
 * such as [="a"], has one member with no name. Returns what follows it, or NULL. */
static const char *read_key(const char *text, cJSON *key)
{
    do {
        size_t length = strcspn(++text, "=]");
        OWNED(free) char *name = text_copy_n(text, length);
        size_t used = 0;

        if (text[length] != '=')
            return NULL;
        text += length + 1;

        cJSON *value = json_parse_first(text, strlen(text), &used);
        if (!value)
            return NULL;
        json_set(key, name, value);
        text += used;
    } while (*text == ',');
    return *text == ']' ? text + 1 : NULL;
}

enum match {
    MATCH_NONE,
    MATCH_BY_DEFAULT, /* it lacks a field of the key, whose default may or may not be that value */
    MATCH_EXACT,
};

static enum match match_of(const cJSON *element, const cJSON *key)
{
    enum match match = MATCH_EXACT;
    const cJSON *field = NULL;

    cJSON_ArrayForEach (field, key) {
        const cJSON *value = *field->string ? json_member(element, field->string) : element;

        if (!value)
            match = MATCH_BY_DEFAULT;
        else if (!cJSON_Compare(value, field, true))
            return MATCH_NONE;
    }
    return match;
}

/* A variable's value may use an earlier one, as in PATH=$(PATH):/opt. Without the earlier entry it
 * would silently become another value. */
static bool is_used_before_last(const struct list *same)
{
    const cJSON *first = same->items[0];
    const cJSON *last = same->items[same->count - 1];
    OWNED(free) char *reference = text_format("$(%s)", text_or(json_string(first, "name"), ""));

    for (const cJSON *entry = first->next; entry != last->next; entry = entry->next)
        if (text_contains(json_string(entry, "value"), reference))
            return true;
    return false;
}

static bool keep_last(cJSON *list, const cJSON *key)
{
    OWNED(list_done) struct list exact = {0};
    OWNED(list_done) struct list by_default = {0};
    OWNED(list_done) struct list both = {0};
    cJSON *element = NULL;

    cJSON_ArrayForEach (element, list) {
        enum match match = match_of(element, key);

        if (match != MATCH_NONE) {
            list_add(match == MATCH_EXACT ? &exact : &by_default, element);
            list_add(&both, element);
        }
    }

    /* Only if nothing else explains the error does a default count as the same value. */
    const struct list *same = &both;
    if (exact.count > 1)
        same = &exact;
    else if (by_default.count > 1)
        same = &by_default;
    if (same->count < 2 || is_used_before_last(same))
        return false;
    for (size_t i = 0; i + 1 < same->count; i++)
        cJSON_Delete(cJSON_DetachItemViaPointer(list, same->items[i]));
    return true;
}

/* `complaint` is like .containers[name="a"].env: duplicate entries for key [name="X"] */
static bool drop_duplicates(cJSON *value, const char *complaint)
{
    OWNED(cJSON_Delete) cJSON *key = cJSON_CreateObject();
    cJSON *child = NULL;
    bool dropped = false;

    if (cJSON_IsObject(value) && *complaint == '.') {
        cJSON_ArrayForEach (child, value) {
            const char *rest = after_name(complaint + 1, child->string);

            dropped |= rest && drop_duplicates(child, rest);
        }
    } else if (cJSON_IsArray(value) && text_starts_with(complaint, DUPLICATE "[")) {
        dropped = read_key(complaint + strlen(DUPLICATE), key) && keep_last(value, key);
    } else if (cJSON_IsArray(value) && *complaint == '[') {
        const char *rest = read_key(complaint, key);

        cJSON_ArrayForEach (child, value)
            dropped |= rest && match_of(child, key) != MATCH_NONE && drop_duplicates(child, rest);
    }
    return dropped;
}

void correct_duplicates(cJSON *manifest, const struct error *error, struct list *warnings)
{
    const char *at = strstr(text_or(json_string(error->status, "message"), ""), "): ");
    OWNED(map_done) struct map handled = {0};

    /* The server has a line for each entry too many. */
    for (at = at ? at + strlen("): ") : ""; *at; at += strspn(at, "\n ")) {
        OWNED(free) char *line = text_copy_n(at, strcspn(at, "\n"));

        at += strlen(line);
        if (!map_has(&handled, line) && drop_duplicates(manifest, line))
            list_add(warnings, text_format("%s; the last one is used", line + 1));
        map_slot(&handled, line);
    }
}

/* `field` is like spec.groups[0].labels */
static bool drop_null(cJSON *value, const char *field)
{
    cJSON *member = NULL;

    if (cJSON_IsArray(value) && *field == '[') {
        char *end = NULL;
        cJSON *element = cJSON_GetArrayItem(value, (int)strtol(field + 1, &end, 10));

        return *end == ']' && drop_null(element, end + 1);
    }
    if (!cJSON_IsObject(value))
        return false;
    cJSON_ArrayForEach (member, value) {
        const char *rest = after_name(field + (*field == '.'), member->string);

        if (rest && !*rest && cJSON_IsNull(member)) {
            cJSON_Delete(cJSON_DetachItemViaPointer(value, member));
            return true;
        }
        if (!text_is_empty(rest) && drop_null(member, rest))
            return true;
    }
    return false;
}

bool correct_nulls(cJSON *manifest, const struct error *error)
{
    const cJSON *cause = NULL;
    bool dropped = false;

    cJSON_ArrayForEach (cause, json_get(error->status, "details.causes"))
        dropped |= drop_null(manifest, text_or(json_string(cause, "field"), ""));
    return dropped;
}
