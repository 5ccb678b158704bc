#include "evenkeel/kube/managed_fields.h"

#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/request.h"

#include <string.h>

static const cJSON *entries_of(const cJSON *object)
{
    return json_get(object, "metadata.managedFields");
}

static bool bears_our_name(const cJSON *entry)
{
    return text_equal(json_string(entry, "manager"), FIELD_MANAGER);
}

const cJSON *managed_fields_ours(const cJSON *object)
{
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, entries_of(object))
        if (bears_our_name(entry) && text_equal(json_string(entry, "operation"), "Apply") &&
            !json_string(entry, "subresource"))
            return entry;
    return NULL;
}

/* An element of a list goes by `k:` and its key fields, or in a set by `v:` and its value. */
static bool names_element(const char *name, const cJSON *element)
{
    OWNED(cJSON_Delete) cJSON *identity = NULL;
    const cJSON *field = NULL;

    if (!text_starts_with(name, "k:") && !text_starts_with(name, "v:"))
        return false;
    error_free(json_parse(name + 2, strlen(name + 2), &identity));
    if (name[0] == 'v')
        return cJSON_Compare(identity, element, true);
    cJSON_ArrayForEach (field, identity)
        if (!field->string || !cJSON_Compare(field, json_member(element, field->string), true))
            return false;
    return identity != NULL;
}

static const cJSON *fields_of_element(const cJSON *fields, const cJSON *element)
{
    const cJSON *candidate = NULL;

    cJSON_ArrayForEach (candidate, fields)
        if (names_element(candidate->string, element))
            return candidate;
    return NULL;
}

bool managed_fields_hold(const cJSON *entry, const cJSON *object, const char *pointer)
{
    const cJSON *fields = json_member(entry, "fieldsV1");

    while (fields && *pointer == '/') {
        OWNED(free) char *segment = pointer_next(&pointer);
        OWNED(free) char *member = text_format("f:%s", segment);
        const cJSON *child = pointer_step(object, segment);

        fields =
            cJSON_IsArray(object) ? fields_of_element(fields, child) : json_member(fields, member);
        object = child;
    }
    return fields != NULL;
}

const cJSON *managed_fields_other_holder(const cJSON *object, const char *pointer)
{
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, entries_of(object))
        if (!bears_our_name(entry) && managed_fields_hold(entry, object, pointer))
            return entry;
    return NULL;
}

static bool has_entry(const cJSON *object, bool in_our_name, const char *operation)
{
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, entries_of(object))
        if (bears_our_name(entry) == in_our_name &&
            text_equal(json_string(entry, "operation"), operation))
            return true;
    return false;
}

bool managed_fields_show_our_patch(const cJSON *object)
{
    return has_entry(object, true, "Update");
}

bool managed_fields_show_other_apply(const cJSON *object)
{
    return has_entry(object, false, "Apply");
}

const char *managed_fields_last_writer(const cJSON *object)
{
    const char *latest = text_or(json_string(managed_fields_ours(object), "time"), "");
    const char *writer = NULL;
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, entries_of(object)) {
        const char *subresource = json_string(entry, "subresource");
        const char *time = json_string(entry, "time");

        if (bears_our_name(entry) || text_equal(subresource, "status"))
            continue;
        /* Writes to /scale have no time. Times in this one format sort as text. */
        if (!time || strcmp(time, latest) >= 0) {
            latest = text_or(time, latest);
            writer = json_string(entry, "manager");
        }
    }
    return writer;
}

bool managed_fields_is_kubectl(const cJSON *entry)
{
    return text_starts_with(json_string(entry, "manager"), "kubectl");
}

static void unite(cJSON *fields, const cJSON *more)
{
    const cJSON *field = NULL;

    cJSON_ArrayForEach (field, more)
        if (field->string)
            unite(json_ensure_object(fields, field->string), field);
}

cJSON *managed_fields_absorb(const cJSON *object, const char *const *managers,
                             const char *api_version)
{
    cJSON *entries = cJSON_CreateArray();
    cJSON *ours = json_append_object(entries);
    const cJSON *entry = NULL;

    json_set_string(ours, "manager", FIELD_MANAGER);
    json_set_string(ours, "operation", "Apply");
    json_set_string(ours, "apiVersion", api_version);
    json_set_string(ours, "fieldsType", "FieldsV1");
    json_set_string(ours, "time", json_string(managed_fields_ours(object), "time"));

    cJSON *fields = json_ensure_object(ours, "fieldsV1");
    cJSON_ArrayForEach (entry, entries_of(object)) {
        bool absorbed =
            bears_our_name(entry) || text_is_one_of(json_string(entry, "manager"), managers);

        if (absorbed && !json_string(entry, "subresource"))
            unite(fields, json_member(entry, "fieldsV1"));
        else
            cJSON_AddItemToArray(entries, cJSON_Duplicate(entry, true));
    }
    return entries;
}

static void keep_common(cJSON *fields, const cJSON *other)
{
    for (cJSON *field = fields->child, *next; field; field = next) {
        const cJSON *counterpart = json_member(other, field->string);
        bool had_children = field->child != NULL;

        next = field->next;
        keep_common(field, counterpart);
        if (!counterpart || (had_children && !field->child))
            cJSON_Delete(cJSON_DetachItemViaPointer(fields, field));
    }
}

static void subtract(cJSON *fields, const cJSON *other)
{
    const cJSON *counterpart = NULL;

    cJSON_ArrayForEach (counterpart, other) {
        cJSON *field = json_member(fields, counterpart->string);

        if (!field)
            continue;
        json_remove(field, "."); /* which stands for the map or the element itself */
        subtract(field, counterpart);
        if (!field->child)
            json_remove(fields, counterpart->string);
    }
}

static bool is_update_by_other(const cJSON *entry)
{
    return !bears_our_name(entry) && text_equal(json_string(entry, "operation"), "Update") &&
           !json_string(entry, "subresource");
}

/* Adds the fields that other managers' updates still hold after a dry run. A write takes a field
 * from its holder if it changes or removes it, so these are the fields that it left as they were.
 */
static void add_unchanged(cJSON *fields, const cJSON *answer)
{
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, entries_of(answer))
        if (is_update_by_other(entry))
            unite(fields, json_member(entry, "fieldsV1"));
}

cJSON *managed_fields_of_restored(const cJSON *object, const cJSON *applied)
{
    if (cJSON_GetArraySize(entries_of(object)) > 0)
        return cJSON_Duplicate(entries_of(object), true);

    cJSON *entries = cJSON_CreateArray();
    cJSON *entry = cJSON_Duplicate(managed_fields_ours(applied), true);
    json_set_string(entry, "manager", "before-first-apply"); /* the server's own name for it */
    json_set_string(entry, "operation", "Update");
    add_unchanged(json_ensure_object(entry, "fieldsV1"), applied);
    cJSON_AddItemToArray(entries, entry);
    return entries;
}

void managed_fields_reclaim(cJSON *entries, const cJSON *applied, const cJSON *replaced)
{
    cJSON *ours = cJSON_Duplicate(managed_fields_ours(applied), true);
    cJSON *our_fields = json_ensure_object(ours, "fieldsV1");
    OWNED(cJSON_Delete) cJSON *unchanged = cJSON_CreateObject();
    cJSON *entry = NULL;

    /* An apply leaves others' fields unchanged too. A replacement leaves only ours and defaults. */
    add_unchanged(unchanged, applied);
    keep_common(unchanged, our_fields);
    add_unchanged(unchanged, replaced);

    keep_common(our_fields, unchanged);
    cJSON_ArrayForEach (entry, entries)
        if (is_update_by_other(entry))
            subtract(json_member(entry, "fieldsV1"), unchanged);
    cJSON_AddItemToArray(entries, ours);
}
