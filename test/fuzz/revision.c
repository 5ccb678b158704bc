/* A revision as it is stored; and as two parts, its index and its one chunk, to be gzipped here. */
#include "fuzz.h"

#include "evenkeel/base/codec.h"

static void open_and_read(const struct buffer *bytes)
{
    OWNED(revision_free) struct revision *revision = NULL;
    OWNED(item_reader_done) struct item_reader reader = {0};
    OWNED(buffer_done) struct buffer stored = {0};

    if (!succeeds(revision_decode(bytes, &revision)))
        return;
    MAP_FOREACH (type, &revision->types) {
        revision_set_scope(revision, type->key, false);
        revision_set_scope(revision, type->key, true);
    }
    LIST_FOREACH (struct item, item, &revision->items) {
        OWNED(cJSON_Delete) cJSON *object = NULL;

        require(revision_find(revision, item->key), "every object is in the index");
        succeeds(item_read(&reader, revision, item, &object));
    }
    revision_encode(revision, &stored);
}

static void pack_next_part(const struct buffer *input, size_t *offset, struct buffer *packed)
{
    OWNED(buffer_done) struct buffer part = {0};

    next_part(input, offset, &part);
    gzip_compress(buffer_text(&part), part.length, packed);
}

void fuzz(const struct buffer *input)
{
    OWNED(buffer_done) struct buffer index = {0};
    OWNED(buffer_done) struct buffer bytes = {0};
    size_t offset = 0;

    open_and_read(input);
    pack_next_part(input, &offset, &index);
    buffer_printf(&bytes, "{\"format\":%d,\"indexLength\":%zu}\n", REVISION_FORMAT, index.length);
    buffer_add(&bytes, index.data, index.length);
    pack_next_part(input, &offset, &bytes);
    open_and_read(&bytes);
}
