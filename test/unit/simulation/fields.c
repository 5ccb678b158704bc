#include "fields.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/request.h"

#include <stdio.h>

#define FIELD_PREFIX_LENGTH 2 /* "f:" */

#define UNMANAGED                                                                                  \
    CHOICES("apiVersion", "kind", "status", "name", "namespace", "uid", "resourceVersion",         \
            "generation", "deletionTimestamp", "managedFields")

void merge_patch(cJSON *object, const cJSON *patch)
{
    const cJSON *member = NULL;

    cJSON_ArrayForEach (member, patch) {
        if (cJSON_IsNull(member)) {
            json_remove(object, member->string);
        } else if (cJSON_IsObject(member)) {
            merge_patch(json_ensure_object(object, member->string), member);
        } else {
            json_set(object, member->string, cJSON_Duplicate(member, true));
        }
    }
}

/* The fields that `after` adds or changes, in the form of fieldsV1. NULL if there is none. */
static cJSON *changed_fields(const cJSON *before, const cJSON *after)
{
    cJSON *fields = NULL;
    const cJSON *member = NULL;

    cJSON_ArrayForEach (member, after) {
        const cJSON *old = json_member(before, member->string);
        cJSON *inner = NULL;
        char name[80];

        if (text_is_one_of(member->string, UNMANAGED))
            continue;
        if (cJSON_IsObject(member))
            inner = changed_fields(old, member);
        else if (!cJSON_Compare(old, member, true))
            inner = cJSON_CreateObject();
        if (!inner)
            continue;
        fields = fields ? fields : cJSON_CreateObject();
        snprintf(name, sizeof name, "f:%s", member->string);
        json_set(fields, name, inner);
    }
    return fields;
}

static void drop_changed_fields(cJSON *fields, const cJSON *before, const cJSON *after)
{
    for (cJSON *field = fields->child, *next; field; field = next) {
        const cJSON *old = json_member(before, field->string + FIELD_PREFIX_LENGTH);
        const cJSON *new = json_member(after, field->string + FIELD_PREFIX_LENGTH);
        bool is_leaf = !field->child;

        next = field->next;
        drop_changed_fields(field, old, new);
        if (is_leaf ? !cJSON_Compare(old, new, true) : !field->child)
            cJSON_Delete(cJSON_DetachItemViaPointer(fields, field));
    }
}

static cJSON *entries_of(cJSON *object)
{
    cJSON *metadata = json_member(object, "metadata");
    cJSON *entries = json_member(metadata, "managedFields");

    return entries ? entries : cJSON_AddArrayToObject(metadata, "managedFields");
}

static void take_changed_fields_from_all(cJSON *after, const cJSON *before)
{
    cJSON *entries = entries_of(after);

    for (cJSON *entry = entries->child, *next; entry; entry = next) {
        cJSON *fields = json_member(entry, "fieldsV1");

        next = entry->next;
        drop_changed_fields(fields, before, after);
        if (!fields->child)
            cJSON_Delete(cJSON_DetachItemViaPointer(entries, entry));
    }
}

static cJSON *find_entry(const cJSON *object, const char *manager, const char *operation)
{
    cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, json_get(object, "metadata.managedFields"))
        if (text_equal(json_string(entry, "manager"), manager) &&
            text_equal(json_string(entry, "operation"), operation))
            return entry;
    return NULL;
}

/* Returns the entry's fields. */
static cJSON *renew_entry(cJSON *object, const char *manager, const char *operation,
                          const char *time)
{
    cJSON *entry = find_entry(object, manager, operation);

    if (!entry) {
        entry = json_append_object(entries_of(object));
        json_set_string(entry, "manager", manager);
        json_set_string(entry, "operation", operation);
    }
    json_set_string(entry, "time", time);
    return json_ensure_object(entry, "fieldsV1");
}

void fields_record_update(cJSON *after, const cJSON *before, const char *manager, const char *time)
{
    OWNED(cJSON_Delete) cJSON *changed = changed_fields(before, after);

    take_changed_fields_from_all(after, before);
    if (changed)
        merge_patch(renew_entry(after, manager, "Update", time), changed);
}

/* Removes from `object` each of the `applied` fields that is not among the `kept` ones. */
static void remove_abandoned(cJSON *object, const cJSON *applied, const cJSON *kept)
{
    const cJSON *field = NULL;

    cJSON_ArrayForEach (field, applied) {
        const char *name = field->string + FIELD_PREFIX_LENGTH;

        if (field->child)
            remove_abandoned(json_member(object, name), field, json_member(kept, field->string));
        else if (!json_member(kept, field->string))
            json_remove(object, name);
    }
}

cJSON *fields_apply(const cJSON *before, const cJSON *manifest, const char *time)
{
    const cJSON *old_entry = find_entry(before, FIELD_MANAGER, "Apply");
    const cJSON *old_fields = json_member(old_entry, "fieldsV1");
    OWNED(cJSON_Delete) cJSON *fields = changed_fields(NULL, manifest);
    OWNED(cJSON_Delete) cJSON *kept = cJSON_Duplicate(fields, true);
    cJSON *after = before ? cJSON_Duplicate(before, true) : cJSON_CreateObject();
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, json_get(before, "metadata.managedFields"))
        if (entry != old_entry)
            merge_patch(kept, json_member(entry, "fieldsV1"));
    remove_abandoned(after, old_fields, kept);
    merge_patch(after, manifest);

    OWNED(cJSON_Delete) cJSON *changed = changed_fields(before, after);
    if (!changed && cJSON_Compare(old_fields, fields, true))
        return after;
    take_changed_fields_from_all(after, before);
    renew_entry(after, FIELD_MANAGER, "Apply", time);
    json_set(find_entry(after, FIELD_MANAGER, "Apply"), "fieldsV1", TAKE(fields));
    return after;
}
