/* A revision as stored: one line of JSON, the gzipped index, and the chunks as they are. */
#include "evenkeel/base/codec.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/manifest.h"
#include "evenkeel/payload/revision.h"

#include <inttypes.h>
#include <string.h>

/* The index is JSON lines, so that it is never one tree: a head, then one line per item. */
static cJSON *encode_head(const struct revision *revision)
{
    cJSON *head = cJSON_CreateObject();
    cJSON *defines = json_ensure_object(head, "defines");

    json_set_string(head, "digest", revision->digest.text);
    json_set_string(head, "version", revision->version);
    json_set(head, "sources", cJSON_Duplicate(revision->sources, true));
    json_set(head, "actions", actions_to_json(&revision->actions));
    MAP_FOREACH (slot, &revision->defines)
        cJSON_AddStringToObject(defines, slot->key, ((const struct item *)slot->value)->key);
    return head;
}

static cJSON *encode_item(const struct item *item)
{
    OWNED(free) char *hash = text_format("%016" PRIx64, item->hash);
    cJSON *record = cJSON_CreateObject();

    json_set_string(record, "key", item->key);
    json_set_string(record, "apiVersion", item->api_version);
    json_set_string(record, "hash", hash);
    json_set_integer(record, "action", item->action);
    if (item->phase != 0)
        json_set_integer(record, "phase", item->phase);
    if (item->every_revision)
        cJSON_AddTrueToObject(record, "everyRevision");
    if (item->replace)
        cJSON_AddTrueToObject(record, "replace");
    json_set_string(record, "file", item->file);
    json_set_integer(record, "line", item->line);
    json_set_integer(record, "chunkStart", item->chunk_start);
    json_set_integer(record, "chunkLength", item->chunk_length);
    json_set_integer(record, "offset", item->offset);
    json_set_integer(record, "length", item->length);
    return record;
}

void revision_encode(const struct revision *revision, struct buffer *bytes)
{
    OWNED(buffer_done) struct buffer index = {0};
    OWNED(buffer_done) struct buffer packed = {0};

    json_lines_add(&index, encode_head(revision));
    LIST_FOREACH (struct item, item, &revision->items)
        json_lines_add(&index, encode_item(item));
    gzip_compress(index.data, index.length, &packed);

    buffer_printf(bytes, "{\"format\":%d,\"indexLength\":%zu}\n", REVISION_FORMAT, packed.length);
    buffer_add(bytes, packed.data, packed.length);
    buffer_add(bytes, revision->chunks.data, revision->chunks.length);
}

static uint32_t number_of(const cJSON *record, const char *name)
{
    return (uint32_t)json_integer(record, name, 0);
}

static struct error *decode_item(struct revision *revision, const cJSON *record)
{
    const struct item *previous =
        revision->items.count > 0 ? revision->items.items[revision->items.count - 1] : NULL;
    struct item item = {
        .key = json_string(record, "key"),
        .api_version = json_string(record, "apiVersion"),
        .hash = strtoull(text_or(json_string(record, "hash"), "0"), NULL, 16),
        .action = number_of(record, "action"),
        .phase = (int)json_integer(record, "phase", 0),
        .every_revision = json_bool(record, "everyRevision", false),
        .replace = json_bool(record, "replace", false),
        .file = text_or(json_string(record, "file"), ""),
        .line = number_of(record, "line"),
        .chunk_start = number_of(record, "chunkStart"),
        .chunk_length = number_of(record, "chunkLength"),
        .offset = number_of(record, "offset"),
        .length = number_of(record, "length"),
    };
    bool sound = key_is_valid(item.key) && item.api_version && item.chunk_length > 0 &&
                 item.action < revision->actions.count &&
                 (!previous || previous->action <= item.action) &&
                 (size_t)item.chunk_start + item.chunk_length <= revision->chunks.length;

    /* Keys of one type all have a namespace or all lack it, and only the latter can repeat. */
    if (!sound || (revision_find(revision, item.key) && *key_location(item.key) != '/'))
        return error_new("its index is damaged");
    revision_add(revision, item);
    return NULL;
}

static struct error *decode_index(struct revision *revision, const char *lines)
{
    OWNED(cJSON_Delete) cJSON *head = NULL;
    const cJSON *defined = NULL;

    TRY(json_lines_next(&lines, &head));
    revision->digest = digest_from_text(json_string(head, "digest"));
    revision->version = text_copy(text_or(json_string(head, "version"), ""));
    revision->sources = cJSON_Duplicate(json_member(head, "sources"), true);
    TRY(actions_parse(json_member(head, "actions"), &revision->actions));

    while (*lines) {
        OWNED(cJSON_Delete) cJSON *record = NULL;

        TRY(json_lines_next(&lines, &record));
        TRY(decode_item(revision, record));
    }
    cJSON_ArrayForEach (defined, json_member(head, "defines")) {
        void *item = map_get(&revision->by_key, text_or(cJSON_GetStringValue(defined), ""));

        if (item && defined->string)
            map_put(&revision->defines, defined->string, item);
    }
    return NULL;
}

struct error *revision_decode(const struct buffer *bytes, struct revision **out)
{
    OWNED(revision_free) struct revision *revision = revision_new();
    OWNED(cJSON_Delete) cJSON *envelope = NULL;
    OWNED(buffer_done) struct buffer index = {0};
    const char *at = buffer_text(bytes);

    TRY(json_lines_next(&at, &envelope));
    if (json_integer(envelope, "format", 0) != REVISION_FORMAT)
        return error_new("its format is not %d: was it written by a newer evenkeel?",
                         REVISION_FORMAT);

    size_t left = bytes->length - (size_t)(at - bytes->data);
    size_t index_length = number_of(envelope, "indexLength");
    if (index_length > left)
        return error_new("it is cut off");
    TRY(gzip_decompress(at, index_length, UNPACKED_BYTE_LIMIT, &index));
    buffer_add(&revision->chunks, at + index_length, left - index_length);
    TRY(decode_index(revision, buffer_text(&index)));
    *out = TAKE(revision);
    return NULL;
}
