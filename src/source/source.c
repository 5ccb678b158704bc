#include "evenkeel/source/source.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/manifest.h"

#include <inttypes.h>
#include <string.h>

#define DEFAULT_VALUES_KEY "values.yaml"
#define VALUES_LIMIT (8 * MIB)

static const cJSON *settings_of(const struct source *source, const char *name)
{
    return json_member(json_member(source->action, "source"), name);
}

/* The last row also stands for an action with no source. */
static const struct source_kind kinds[] = {
    {"secret", &resource_secrets, .is_secret = true},
    {"configMap", .resource = &resource_config_maps},
    {"http", .is_remote = true},
    {"oci", .is_remote = true},
    {"git", .is_remote = true},
    {"chart", .is_remote = true, .is_chart = true},
    {.name = "objects"},
};

struct source *source_new(const cJSON *action)
{
    struct source *source = xcalloc(1, sizeof *source);

    source->action = action;
    source->name = json_string(action, "name");
    source->values = cJSON_CreateArray();
    for (size_t i = 0; i < ARRAY_SIZE(kinds) && !source->settings; i++) {
        source->kind = &kinds[i];
        source->settings = settings_of(source, kinds[i].name);
    }
    return source;
}

void source_file_free(void *pointer)
{
    struct source_file *file = pointer;

    free(file->name);
    free(file->place);
    buffer_done(&file->bytes);
    free(file);
}

static void files_done(struct list *files)
{
    list_clear(files, source_file_free);
}
DEFINE_OWNED_VALUE(files_done)

void source_free(void *pointer)
{
    struct source *source = pointer;

    free(source->origin);
    files_done(&source->files);
    cJSON_Delete(source->credentials);
    cJSON_Delete(source->values);
    free(source->fetch_key);
    task_message_release(source->download);
    task_message_release(source->rendered);
    free(source);
}

struct reference {
    const struct resource *resource;
    const char *name;
    const char *key; /* NULL: every key */
};

static struct error *add_files(struct list *files, struct reference from, const cJSON *entries,
                               bool in_base64)
{
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, entries) {
        if (from.key && !text_equal(from.key, entry->string))
            continue;

        struct source_file *file = xcalloc(1, sizeof *file);
        file->name = text_copy(entry->string);
        file->place = text_format("%s %s, key %s", from.resource->kind, from.name, entry->string);
        list_add(files, file);
        if (in_base64)
            TRY(base64_decode(text_or(cJSON_GetStringValue(entry), ""), &file->bytes));
        else
            json_string_bytes(entry, &file->bytes);
    }
    return NULL;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct source_file *)a)->name, ((const struct source_file *)b)->name);
}

static struct error *read_files(const struct source_reader *reader, struct reference from,
                                struct list *files)
{
    const char *kind = from.resource->kind;
    const char *namespace = reader->spec->namespace;
    OWNED(free) char *key = key_new("", kind, namespace, from.name);
    OWNED(free) char *path = resource_path(from.resource, namespace, from.name);
    OWNED(cJSON_Delete) cJSON *object = NULL;

    if (reader->follow)
        reader->follow(reader->context, key);

    OWNED(error_free) struct error *error = client_get(reader->client, path, DETAIL_FULL, &object);
    if (api_is_not_found(error))
        return error_of_kind(ERROR_NOT_FOUND, "there is no %s %s in the namespace %s", kind,
                             from.name, namespace);
    TRY(error_wrap(TAKE(error), "%s %s", kind, from.name));
    TRY(add_files(files, from, json_member(object, "data"), from.resource == &resource_secrets));
    TRY(add_files(files, from, json_member(object, "binaryData"), true));
    if (from.key && files->count == 0)
        return error_of_kind(ERROR_NOT_FOUND, "%s %s has no key %s", kind, from.name, from.key);
    list_sort(files, by_name);
    return NULL;
}

struct error *source_read_secret(const struct source_reader *reader, const char *name,
                                 const char *key, struct buffer *bytes)
{
    OWNED(files_done) struct list files = {0};

    TRY(read_files(reader, (struct reference){&resource_secrets, name, key}, &files));
    LIST_FOREACH (struct source_file, file, &files)
        buffer_add(bytes, buffer_text(&file->bytes), file->bytes.length);
    return NULL;
}

char *source_part_name(const char *name, size_t part)
{
    return part == 0 ? text_copy(name) : text_format("%s-%zu", name, part + 1);
}

static struct error *read_manifests(struct source *source, const struct source_reader *reader)
{
    const cJSON *settings = source->settings;
    struct reference from = {source->kind->resource, text_or(json_string(settings, "name"), "-"),
                             text_or(json_string(settings, "key"), NULL)};

    if (!from.resource)
        return NULL;
    source->origin = text_format("%s %s", from.resource->kind, from.name);
    TRY(read_files(reader, from, &source->files));
    for (int64_t part = 1; from.key && part < json_integer(settings, "parts", 1); part++) {
        OWNED(free) char *name = source_part_name(from.name, (size_t)part);

        TRY(source_read_secret(reader, name, from.key,
                               &((struct source_file *)source->files.items[0])->bytes));
    }
    return NULL;
}

static struct error *read_credentials(struct source *source, const struct source_reader *reader)
{
    const char *name =
        source->kind->is_remote ? json_string(source->settings, "secretRef.name") : NULL;
    OWNED(files_done) struct list files = {0};

    if (text_is_empty(name))
        return NULL;
    TRY(read_files(reader, (struct reference){&resource_secrets, .name = name}, &files));

    /* Whatever else the Secret holds is no business of a worker. */
    source->credentials = cJSON_CreateObject();
    LIST_FOREACH (struct source_file, file, &files)
        if (text_is_one_of(file->name, CHOICES("username", "password", "bearerToken", "ca.crt",
                                               "identity", "known_hosts", ".dockerconfigjson")))
            json_set_string(source->credentials, file->name, file->bytes.data);
    return NULL;
}

static void add_values(struct source *source, const char *place, const char *text, bool is_secret)
{
    cJSON *layer = json_append_object(source->values);

    json_set_string(layer, "place", place);
    json_set_string(layer, "text", text);
    json_set(layer, "secret", cJSON_CreateBool(is_secret));
}

static struct error *read_values_from(struct source *source, const struct source_reader *reader,
                                      const cJSON *entry)
{
    bool is_secret = text_equal(json_string(entry, "kind"), "Secret");
    struct reference from = {is_secret ? &resource_secrets : &resource_config_maps,
                             text_or(json_string(entry, "name"), "-"),
                             text_or(json_string(entry, "valuesKey"), DEFAULT_VALUES_KEY)};
    OWNED(files_done) struct list files = {0};

    TRY(read_files(reader, from, &files));
    LIST_FOREACH (struct source_file, file, &files) {
        OWNED(buffer_done) struct buffer text = {0};
        struct error *error =
            manifest_decode(buffer_text(&file->bytes), file->bytes.length, VALUES_LIMIT, &text);

        if (!error && strlen(text.data) != text.length)
            error = error_new("it is no text");
        if (error) {
            error->kind = ERROR_REFUSED;
            return error_wrap(error, "%s", file->place);
        }
        add_values(source, file->place, text.data, is_secret);
    }
    return NULL;
}

struct error *source_read(struct source *source, const struct source_reader *reader)
{
    const cJSON *entry = NULL;

    TRY(read_manifests(source, reader));
    TRY(read_credentials(source, reader));
    cJSON_ArrayForEach (entry, json_get(source->action, "helm.valuesFrom"))
        TRY(read_values_from(source, reader, entry));
    if (json_get(source->action, "helm.values")) {
        OWNED(free) char *text = json_print(json_get(source->action, "helm.values"));

        add_values(source, "helm.values", text, false);
    }
    return NULL;
}

bool source_needs_rendering(const struct source *source)
{
    LIST_FOREACH (struct source_file, file, &source->files)
        if (manifest_is_archive(&file->bytes) ||
            text_is_one_of(file->name, CHOICES("Chart.yaml", "kustomization.yaml",
                                               "kustomization.yml", "Kustomization")))
            return true;
    return source->kind->is_remote || settings_of(source, "path") ||
           json_member(source->action, "helm") || json_member(source->action, "kustomize");
}

struct digest source_digest_of_files(const struct source *source)
{
    OWNED(buffer_done) struct buffer listing = {0};

    LIST_FOREACH (struct source_file, file, &source->files)
        buffer_printf(&listing, "%s %s\n", digest_of(file->bytes.data, file->bytes.length).text,
                      file->place);
    return digest_of(listing.data, listing.length);
}

char *source_digests_of_values(const struct source *source)
{
    int count = cJSON_GetArraySize(json_get(source->action, "helm.valuesFrom"));
    struct buffer all = {0};

    for (int i = 0; i < count; i++)
        buffer_printf(
            &all, "%s%016" PRIx64, i > 0 ? " " : "",
            hash_of_text(text_or(json_string(cJSON_GetArrayItem(source->values, i), "text"), "")));
    return buffer_take(&all);
}

struct digest source_digest_of_all(const struct source *source)
{
    OWNED(free) char *credentials = source->credentials ? json_print(source->credentials) : NULL;
    OWNED(free) char *values = json_print(source->values);
    OWNED(free)
    char *all = text_format("%s %s %s", source_digest_of_files(source).text,
                            text_or(credentials, ""), values);

    return digest_of(all, strlen(all));
}
