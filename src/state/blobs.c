#include "evenkeel/state/blobs.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/marks.h"

#include <inttypes.h>
#include <string.h>

#define PART_LIMIT 512
#define NAME_PREFIX "evenkeel."

char *state_secret_name(const struct stack_spec *spec, const char *suffix)
{
    return text_format(NAME_PREFIX "%s.%s", spec->name, suffix);
}

char *state_secret_stack(const char *secret_name)
{
    if (!text_starts_with(secret_name, NAME_PREFIX))
        return NULL;

    const char *name = secret_name + strlen(NAME_PREFIX);
    const char *suffix = strrchr(name, '.');
    return suffix ? text_copy_n(name, (size_t)(suffix - name)) : NULL;
}

static char *part_name(const struct stack_spec *spec, const struct blob *blob, int64_t part)
{
    OWNED(free) char *suffix = text_format("%.20s-%" PRId64, digest_hex(&blob->digest), part);

    return state_secret_name(spec, suffix);
}

struct error *state_secret_create(struct client client, const struct stack_spec *spec,
                                  const char *name, cJSON *data, bool immutable, cJSON **created)
{
    OWNED(free) char *path = resource_path(&resource_secrets, spec->namespace, NULL);
    OWNED(cJSON_Delete) cJSON *secret = cJSON_CreateObject();
    cJSON *metadata = json_ensure_object(secret, "metadata");
    struct request *request = request_new("POST", path, DETAIL_METADATA);

    json_set_string(metadata, "name", name);
    json_set_string(json_ensure_object(metadata, "labels"), LABEL_STATE_OF, spec->name);
    json_set_string(secret, "type", STATE_SECRET_TYPE);
    json_set(secret, "immutable", cJSON_CreateBool(immutable));
    json_set(secret, "data", data);
    request_set_body(request, MEDIA_JSON, secret);
    return client_run(client, request, created);
}

struct error *state_secret_relabel(struct client client, const struct stack_spec *spec,
                                   const char *name)
{
    OWNED(free) char *path = resource_path(&resource_secrets, spec->namespace, name);
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateObject();
    cJSON *labels = json_ensure_object(json_ensure_object(patch, "metadata"), "labels");

    json_set_string(labels, LABEL_STATE_OF, spec->name);

    OWNED(error_free)
    struct error *error = client_run(
        client, request_new_patch(path, MEDIA_MERGE_PATCH, patch, DETAIL_METADATA), NULL);
    return api_is_not_found(error) ? NULL : TAKE(error);
}

void state_secrets_clear(struct map *secrets)
{
    MAP_FOREACH (slot, secrets) {
        struct state_secret *secret = slot->value;

        free(secret->uid);
        free(secret->version);
    }
    map_clear(secrets, free);
}

struct error *state_secrets_list(struct client client, const struct stack_spec *spec, bool by_label,
                                 struct map *secrets)
{
    OWNED(free) char *collection = resource_path(&resource_secrets, spec->namespace, NULL);
    OWNED(free)
    char *path = text_format("%s?fieldSelector=type%%3D%s", collection, STATE_SECRET_TYPE);
    OWNED(free) char *selector = by_label ? text_format(LABEL_STATE_OF "=%s", spec->name) : NULL;
    OWNED(cJSON_Delete) cJSON *items = NULL;
    const cJSON *item = NULL;

    TRY(client_list(client, path, selector, DETAIL_METADATA_LIST, &items));
    state_secrets_clear(secrets);
    cJSON_ArrayForEach (item, items) {
        const char *name = json_string(item, "metadata.name");
        OWNED(free) char *stack = state_secret_stack(name);

        if (!text_equal(stack, spec->name) || map_has(secrets, name))
            continue;
        *(struct state_secret *)map_ensure(secrets, name, sizeof(struct state_secret)) =
            (struct state_secret){
                .uid = text_copy(json_string(item, "metadata.uid")),
                .version = text_copy(json_string(item, "metadata.resourceVersion")),
                .is_labelled = text_equal(object_label(item, LABEL_STATE_OF), spec->name),
            };
    }
    return NULL;
}

static struct error *delete_secret(struct client client, const struct stack_spec *spec,
                                   const char *name, const char *uid, const char *version)
{
    OWNED(free) char *path = resource_path(&resource_secrets, spec->namespace, name);
    struct request *request = request_new_delete(path, uid, version);

    OWNED(error_free) struct error *error = client_run(client, request, NULL);
    return api_is_not_found(error) ? NULL : TAKE(error);
}

struct error *state_secret_delete(struct client client, const struct stack_spec *spec,
                                  const char *name, const struct state_secret *secret)
{
    return delete_secret(client, spec, name, secret->uid, secret->version);
}

static struct error *create_part(struct client client, const struct stack_spec *spec,
                                 const char *name, const char *encoded)
{
    cJSON *data = cJSON_CreateObject();

    json_set_string(data, "part", encoded);
    return state_secret_create(client, spec, name, data, true, NULL);
}

/* The name follows from the content, so one that exists is from an earlier try, or is damaged. */
static struct error *write_part(struct client client, const struct stack_spec *spec,
                                const char *name, const char *encoded)
{
    OWNED(free) char *path = resource_path(&resource_secrets, spec->namespace, name);
    OWNED(cJSON_Delete) cJSON *existing = NULL;
    OWNED(error_free) struct error *error = create_part(client, spec, name, encoded);

    if (!api_is_conflict(error))
        return TAKE(error);
    TRY(client_get(client, path, DETAIL_FULL, &existing));
    if (text_equal(json_string(existing, "data.part"), encoded))
        return object_label(existing, LABEL_STATE_OF) ? NULL
                                                      : state_secret_relabel(client, spec, name);
    if (!text_equal(json_string(existing, "type"), STATE_SECRET_TYPE))
        return error_of_kind(ERROR_REFUSED, "the Secret %s is in the way", name);
    TRY(delete_secret(client, spec, name, json_string(existing, "metadata.uid"),
                      json_string(existing, "metadata.resourceVersion")));
    return create_part(client, spec, name, encoded);
}

struct error *blob_write(struct client client, const struct stack_spec *spec,
                         const struct buffer *bytes, struct blob *written, int64_t *parts_left)
{
    struct blob blob = {.digest = digest_of(bytes->data, bytes->length)};

    *parts_left = (int64_t)((bytes->length + BLOB_PART_SIZE - 1) / BLOB_PART_SIZE);
    for (size_t offset = 0; offset < bytes->length; offset += BLOB_PART_SIZE) {
        OWNED(free) char *name = part_name(spec, &blob, blob.parts++);
        OWNED(free)
        char *encoded =
            base64_encode(bytes->data + offset, MIN(BLOB_PART_SIZE, bytes->length - offset));

        TRY(write_part(client, spec, name, encoded));
        --*parts_left;
    }
    *written = blob;
    return NULL;
}

struct error *blob_read(struct client client, const struct stack_spec *spec,
                        const struct blob *blob, struct buffer *bytes)
{
    for (int64_t part = 0; part < MIN(blob->parts, PART_LIMIT); part++) {
        OWNED(free) char *name = part_name(spec, blob, part);
        OWNED(free) char *path = resource_path(&resource_secrets, spec->namespace, name);
        OWNED(cJSON_Delete) cJSON *secret = NULL;

        TRY(client_get(client, path, DETAIL_FULL, &secret));
        TRY(base64_decode(text_or(json_string(secret, "data.part"), ""), bytes));
    }
    if (!text_equal(digest_of(bytes->data, bytes->length).text, blob->digest.text))
        return error_of_kind(ERROR_DAMAGED, "its Secrets are damaged");
    return NULL;
}

void blob_name_parts(const struct stack_spec *spec, const struct blob *blob, struct map *names)
{
    for (int64_t part = 0; part < MIN(blob->parts, PART_LIMIT); part++) {
        OWNED(free) char *name = part_name(spec, blob, part);

        map_slot(names, name);
    }
}
