#include "fuzz.h"

#include "evenkeel/base/text.h"

#include <stdio.h>
#include <string.h>

#define SEPARATOR "\n%%\n"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    /* Of the exact size, so that the sanitizer sees a read past the end. */
    OWNED(buffer_done) struct buffer input = {xcalloc(1, length + 1), length, length + 1};

    memcpy(input.data, bytes, length);
    fuzz(&input);
    return 0;
}

bool next_part(const struct buffer *input, size_t *offset, struct buffer *part)
{
    if (*offset >= input->length)
        return false;

    const char *start = input->data + *offset;
    const char *end = memmem(start, input->length - *offset, SEPARATOR, strlen(SEPARATOR));
    size_t length = end ? (size_t)(end - start) : input->length - *offset;

    buffer_add(part, start, length);
    *offset += length + strlen(SEPARATOR);
    return true;
}

bool succeeds(struct error *error)
{
    bool succeeded = !error;

    require(succeeded || !text_is_empty(error->message), "an error has a message");
    error_free(error);
    return succeeded;
}

void require(bool holds, const char *property)
{
    if (holds)
        return;
    fprintf(stderr, "it does not hold that %s\n", property);
    abort();
}

struct builder *new_builder(void)
{
    OWNED(cJSON_Delete) cJSON *actions = cJSON_CreateArray();
    struct builder *builder = NULL;

    json_set_string(json_append_object(actions), "name", "main");
    require(succeeds(builder_new(NULL, actions, "shop", &builder)), "one action is valid");
    return builder;
}

void check_built(struct builder *builder)
{
    OWNED(revision_free) struct revision *built = builder_finish(builder, cJSON_CreateArray());
    OWNED(revision_free) struct revision *stored = NULL;
    OWNED(item_reader_done) struct item_reader reader = {0};
    OWNED(buffer_done) struct buffer bytes = {0};

    revision_encode(built, &bytes);
    require(succeeds(revision_decode(&bytes, &stored)), "a revision opens again");
    LIST_FOREACH (struct item, item, &built->items) {
        const struct item *twin = revision_find(stored, item->key);
        OWNED(cJSON_Delete) cJSON *object = NULL;

        require(twin && twin->hash == item->hash, "storing loses no object");
        require(succeeds(item_read(&reader, stored, twin, &object)), "a stored object is JSON");
    }
}
