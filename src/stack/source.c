#include "evenkeel/stack/source.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#include <string.h>

struct source *source_new(const cJSON *settings)
{
    struct source *source = xcalloc(1, sizeof *source);
    const cJSON *reference = json_member(settings, "configMap");

    source->resource = reference ? &resource_config_maps : NULL;
    if (json_member(settings, "secret")) {
        reference = json_member(settings, "secret");
        source->resource = &resource_secrets;
    }
    source->name = text_or(json_string(reference, "name"), "-");
    source->key = text_or(json_string(reference, "key"), NULL);
    return source;
}

static void file_free(void *pointer)
{
    struct source_file *file = pointer;

    free(file->place);
    buffer_done(&file->bytes);
    free(file);
}

void source_free(void *pointer)
{
    struct source *source = pointer;

    list_clear(&source->files, file_free);
    free(source);
}

static struct error *add_files(struct source *source, const cJSON *entries, bool in_base64)
{
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, entries) {
        if (source->key && !text_equal(source->key, entry->string))
            continue;

        struct source_file *file = xcalloc(1, sizeof *file);
        file->place =
            text_format("%s %s, key %s", source->resource->kind, source->name, entry->string);
        list_add(&source->files, file);
        if (in_base64)
            TRY(base64_decode(text_or(cJSON_GetStringValue(entry), ""), &file->bytes));
        else
            json_string_bytes(entry, &file->bytes);
    }
    return NULL;
}

static int by_place(const void *a, const void *b)
{
    return strcmp(((const struct source_file *)a)->place, ((const struct source_file *)b)->place);
}

struct error *source_fetch(struct source *source, struct client client, const char *namespace)
{
    const char *kind = source->resource->kind;
    OWNED(free) char *path = resource_path(source->resource, namespace, source->name);
    OWNED(cJSON_Delete) cJSON *object = NULL;
    OWNED(error_free) struct error *error = client_get(client, path, DETAIL_FULL, &object);

    if (api_is_not_found(error))
        return error_with_code(HTTP_NOT_FOUND, "there is no %s %s in the namespace %s", kind,
                               source->name, namespace);
    TRY(error_wrap(TAKE(error), "%s %s", kind, source->name));
    TRY(add_files(source, json_member(object, "data"), source->resource == &resource_secrets));
    TRY(add_files(source, json_member(object, "binaryData"), true));
    if (source->key && source->files.count == 0)
        return error_with_code(HTTP_NOT_FOUND, "%s %s has no key %s", kind, source->name,
                               source->key);
    list_sort(&source->files, by_place);
    return NULL;
}
