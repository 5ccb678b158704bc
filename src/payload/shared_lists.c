#include "evenkeel/payload/shared_lists.h"

#include "evenkeel/base/hash.h"
#include "evenkeel/base/map.h"
#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/managed_fields.h"
#include "evenkeel/payload/marks.h"

#include <inttypes.h>
#include <stdio.h>

/* In any other atomic list, such as a Role's rules or a container's args, an added entry changes
 * what our own entries mean or allow, and is drift. */
static const struct place {
    const char *parent; /* a list, whose every element has `field`; or NULL for the object itself */
    const char *field;  /* the atomic value, as managedFields know it */
    const char *list;   /* the list inside that value, or "" if the value is the list */
} places[] = {
    {NULL, "/imagePullSecrets", ""},
    {NULL, "/spec/tolerations", ""},
    {NULL, "/spec/template/spec/tolerations", ""},
    {NULL, "/spec/jobTemplate/spec/template/spec/tolerations", ""},
    {"webhooks", "/namespaceSelector", "/matchExpressions"},
    {"webhooks", "/objectSelector", "/matchExpressions"},
};

/* One list, as each of the three objects has it. Any of them may lack it. */
struct versions {
    const cJSON *wanted;
    const cJSON *previous;
    const cJSON *live;
    bool held_by_other;
    bool written_by_controller; /* since we last applied it */
};

static bool fields_include(const cJSON *fields, const char *pointer)
{
    OWNED(free) char *path = text_substitute(pointer, "/", ".f:");
    const cJSON *field = json_get(fields, path + 1);

    return field && !field->child; /* a list whose entries are named here is not atomic */
}

static bool entry_holds(const cJSON *entry, const struct place *place)
{
    const cJSON *fields = json_member(entry, "fieldsV1");
    const cJSON *element = NULL;

    if (!place->parent)
        return fields_include(fields, place->field);

    OWNED(free) char *parent = text_format("f:%s", place->parent);
    cJSON_ArrayForEach (element, json_member(fields, parent))
        if (fields_include(element, place->field))
            return true;
    return false;
}

bool shared_lists_in_use(const cJSON *object)
{
    const cJSON *ours = managed_fields_ours(object);
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, json_get(object, "metadata.managedFields"))
        for (size_t i = 0; entry != ours && i < ARRAY_SIZE(places); i++)
            if (entry_holds(entry, &places[i]))
                return true;
    return object_annotation(object, ANNOTATION_KEPT_ENTRIES) != NULL;
}

struct entry_id {
    char text[17];
};

/* Empty members do not count, since the server drops them. */
static struct entry_id id_of(const cJSON *entry)
{
    OWNED(cJSON_Delete) cJSON *copy = cJSON_Duplicate(entry, true);
    const cJSON *member = NULL;
    struct entry_id id;

    cJSON_ArrayForEach (member, entry)
        if (member->string && !member->child && !cJSON_IsNumber(member) &&
            text_is_empty(cJSON_GetStringValue(member)))
            json_remove(copy, member->string);
    json_canonicalize(copy);

    OWNED(free) char *text = json_print(copy);
    snprintf(id.text, sizeof id.text, "%016" PRIx64, hash_of_text(text));
    return id;
}

static void collect_ids(const cJSON *list, struct map *ids)
{
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, list)
        map_slot(ids, id_of(entry).text);
}

static bool has_all(const cJSON *list, const cJSON *entries)
{
    OWNED(map_done) struct map ids = {0};
    const cJSON *entry = NULL;

    collect_ids(list, &ids);
    cJSON_ArrayForEach (entry, entries)
        if (!map_has(&ids, id_of(entry).text))
            return false;
    return true;
}

/* The list to apply, or NULL if others have no entry in it. Their entries' ids go to `kept`. */
static cJSON *merge_list(struct versions list, const char *kept_before, struct buffer *kept)
{
    OWNED(map_done) struct map wanted = {0};
    OWNED(map_done) struct map previous = {0};
    OWNED(cJSON_Delete) cJSON *merged = cJSON_CreateArray();
    const cJSON *next_wanted = list.wanted ? list.wanted->child : NULL;
    const cJSON *entry = NULL;
    size_t kept_length = kept->length;

    /* A write that takes one of our entries away is no addition. */
    bool accepts_new = list.written_by_controller && has_all(list.live, list.previous);

    collect_ids(list.wanted, &wanted);
    collect_ids(list.previous, &previous);
    cJSON_ArrayForEach (entry, list.live) {
        struct entry_id id = id_of(entry);
        bool is_ours = map_has(&wanted, id.text) || map_has(&previous, id.text);

        /* Their entries keep their places, so that a list which is right is not written again. */
        if (is_ours && next_wanted) {
            cJSON_AddItemToArray(merged, cJSON_Duplicate(next_wanted, true));
            next_wanted = next_wanted->next;
        } else if (!is_ours && (accepts_new || text_contains(kept_before, id.text))) {
            cJSON_AddItemToArray(merged, cJSON_Duplicate(entry, true));
            buffer_printf(kept, "%s%s", kept->length > 0 ? "," : "", id.text);
        }
    }
    for (; next_wanted; next_wanted = next_wanted->next)
        cJSON_AddItemToArray(merged, cJSON_Duplicate(next_wanted, true));

    /* To leave out a list that another manager holds would leave our old entries in it. */
    bool is_dropped = !list.wanted && list.previous && list.held_by_other;
    return kept->length > kept_length || is_dropped ? TAKE(merged) : NULL;
}

struct merging {
    const cJSON *live;
    struct buffer kept;
};

/* `wanted` and `previous` are the parts of the manifests that `live` has at `base`. */
static void merge_at(struct merging *merging, const struct place *place, cJSON *wanted,
                     const cJSON *previous, const char *base)
{
    const cJSON *live = merging->live;
    OWNED(free) char *field = text_format("%s%s", base, place->field);
    OWNED(free) char *path = text_format("%s%s", place->field, place->list);
    OWNED(free) char *live_path = text_format("%s%s", base, path);
    const cJSON *holder = managed_fields_other_holder(live, field);
    bool we_hold = managed_fields_hold(managed_fields_ours(live), live, field);
    struct versions list = {
        .wanted = pointer_get(wanted, path),
        .previous = pointer_get(previous, path),
        .live = pointer_get(live, live_path),
        .held_by_other = holder != NULL,
        .written_by_controller = holder && !we_hold && !managed_fields_is_kubectl(holder),
    };

    /* An apply leaves alone what we neither state nor hold. */
    if (!we_hold && !pointer_get(wanted, place->field) && !pointer_get(previous, place->field))
        return;
    if (!cJSON_IsArray(list.live) ||
        (list.wanted && !cJSON_IsArray(list.wanted) && !cJSON_IsNull(list.wanted)))
        return;

    cJSON *merged =
        merge_list(list, object_annotation(live, ANNOTATION_KEPT_ENTRIES), &merging->kept);
    if (merged)
        pointer_set(wanted, path, merged);
}

static void merge_in_each(struct merging *merging, const struct place *place, cJSON *manifest,
                          const cJSON *previous)
{
    const cJSON *element = NULL;
    int index = 0;

    cJSON_ArrayForEach (element, json_member(merging->live, place->parent)) {
        OWNED(free) char *base = text_format("/%s/%d", place->parent, index++);
        const char *name = json_string(element, "name");
        cJSON *wanted = json_find(json_member(manifest, place->parent), "name", name);

        if (wanted)
            merge_at(merging, place, wanted,
                     json_find(json_member(previous, place->parent), "name", name), base);
    }
}

void shared_lists_merge(cJSON *manifest, const cJSON *previous, const cJSON *live)
{
    OWNED(cJSON_Delete) cJSON *applied = cJSON_Duplicate(previous ? previous : manifest, true);
    struct merging merging = {.live = live};
    cJSON *annotations = json_ensure_object(json_member(manifest, "metadata"), "annotations");

    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        if (places[i].parent)
            merge_in_each(&merging, &places[i], manifest, applied);
        else
            merge_at(&merging, &places[i], manifest, applied, "");
    }
    json_set_string(annotations, ANNOTATION_KEPT_ENTRIES, merging.kept.data);
    buffer_done(&merging.kept);
}
