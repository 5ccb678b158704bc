#include "evenkeel/payload/revision.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/manifest.h"

struct revision *revision_new(void)
{
    return xcalloc(1, sizeof(struct revision));
}

void revision_free(struct revision *revision)
{
    if (!revision)
        return;
    free(revision->version);
    cJSON_Delete(revision->sources);
    actions_done(&revision->actions);
    list_clear(&revision->items, free);
    map_done(&revision->by_key);
    map_done(&revision->types);
    map_done(&revision->defines);
    map_done(&revision->strings);
    buffer_done(&revision->chunks);
    free(revision);
}

struct item *revision_add(struct revision *revision, struct item item)
{
    OWNED(free) char *type = key_type(item.key);
    struct map_slot *keyed = map_slot(&revision->by_key, item.key);
    struct map_slot *typed = map_slot(&revision->types, type);
    struct item *added = xmalloc(sizeof *added);

    *added = item;
    added->key = keyed->key;
    added->api_version = map_slot(&revision->strings, item.api_version)->key;
    added->file = map_slot(&revision->strings, item.file)->key;
    added->rules = kind_rules_for(type);
    if (keyed->value)
        added->repeated = true;
    else
        keyed->value = added;
    if (!typed->value)
        typed->value = added;
    list_add(&revision->items, added);
    return added;
}

const struct item *revision_find(const struct revision *revision, const char *key)
{
    return revision ? map_get(&revision->by_key, key) : NULL;
}

bool revision_is_rendered(const struct revision *revision)
{
    const cJSON *summary = NULL;

    cJSON_ArrayForEach (summary, revision->sources)
        if (json_member(summary, "input"))
            return true;
    return false;
}

static size_t count_before_action(const struct revision *revision, size_t action)
{
    size_t low = 0;
    size_t high = revision->items.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct item *item = revision->items.items[middle];

        if (item->action < action)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void revision_span(const struct revision *revision, size_t action, size_t *first, size_t *end)
{
    *first = count_before_action(revision, action);
    *end = count_before_action(revision, action + 1);
}

static bool has_namespace(const struct item *item)
{
    return *key_location(item->key) != '/';
}

static void make_cluster_scoped(struct revision *revision, const char *type)
{
    OWNED(free) char *prefix = text_format("%s/", type);

    LIST_FOREACH (struct item, item, &revision->items) {
        if (!text_starts_with(item->key, prefix))
            continue;

        OWNED(free) char *key = text_format("%s/%s", prefix, key_name(item->key));
        struct map_slot *slot = map_slot(&revision->by_key, key);

        map_remove(&revision->by_key, item->key);
        item->key = slot->key;
        item->repeated = slot->value != NULL;
        if (!item->repeated)
            slot->value = item;
    }
}

/* A manifest keeps the namespace that it was built with. */
static void make_namespaced(struct revision *revision, const char *type)
{
    OWNED(item_reader_done) struct item_reader reader = {0};
    OWNED(free) char *prefix = text_format("%s/", type);
    OWNED(map_done) struct map old_keys = {0};

    LIST_FOREACH (struct item, item, &revision->items) {
        OWNED(cJSON_Delete) cJSON *manifest = NULL;

        if (!text_starts_with(item->key, prefix))
            continue;
        error_free(item_read(&reader, revision, item, &manifest));

        OWNED(free)
        char *key =
            text_format("%s%s/%s", prefix, text_or(json_string(manifest, "metadata.namespace"), ""),
                        key_name(item->key));
        if (map_has(&revision->by_key, key))
            continue;

        struct map_slot *slot = map_slot(&revision->by_key, key);
        map_slot(&old_keys, item->key);
        slot->value = item;
        item->key = slot->key;
        item->repeated = false;
    }
    LIST_FOREACH (struct item, item, &revision->items)
        map_remove(&old_keys, item->key); /* its manifest could not be read */
    MAP_FOREACH (key, &old_keys)
        map_remove(&revision->by_key, key->key);
}

void revision_set_scope(struct revision *revision, const char *type, bool namespaced)
{
    const struct item *sample = map_get(&revision->types, type);

    if (!sample || has_namespace(sample) == namespaced)
        return;
    if (namespaced)
        make_namespaced(revision, type);
    else
        make_cluster_scoped(revision, type);
}

char *item_place(const struct item *item)
{
    return item->line > 0 ? text_format("%s, line %u", item->file, item->line)
                          : text_copy(item->file);
}

struct error *item_text(struct item_reader *reader, const struct revision *revision,
                        const struct item *item, const char **text)
{
    if (reader->revision != revision || reader->chunk_start != item->chunk_start) {
        item_reader_done(reader);
        TRY(gzip_decompress(revision->chunks.data + item->chunk_start, item->chunk_length,
                            UNPACKED_BYTE_LIMIT, &reader->unpacked));
        reader->revision = revision;
        reader->chunk_start = item->chunk_start;
    }
    if ((size_t)item->offset + item->length > reader->unpacked.length)
        return error_new("the stored revision is damaged");
    *text = buffer_text(&reader->unpacked) + item->offset;
    return NULL;
}

struct error *item_read(struct item_reader *reader, const struct revision *revision,
                        const struct item *item, cJSON **object)
{
    const char *text = NULL;

    TRY(item_text(reader, revision, item, &text));
    return json_parse(text, item->length, object);
}

void item_reader_done(struct item_reader *reader)
{
    buffer_done(&reader->unpacked);
    reader->revision = NULL;
}
