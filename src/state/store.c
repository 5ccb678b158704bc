#include "evenkeel/state/store.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/state/blobs.h"

#include <string.h>

#define LEDGER_SUFFIX "ledger"

/* The ledger's Secret has the ledger under one key, or under the other the blob that holds it. */
#define KEY_LEDGER "ledger"
#define KEY_OVERFLOW "overflow"

void store_done(struct store *store)
{
    buffer_done(&store->saved);
    text_replace(&store->version, NULL);
}

static char *ledger_path(const struct stack_spec *spec)
{
    OWNED(free) char *name = state_secret_name(spec, LEDGER_SUFFIX);

    return resource_path(&resource_secrets, spec->namespace, name);
}

static void set_base64(cJSON *data, const char *key, const char *bytes, size_t length)
{
    OWNED(free) char *encoded = base64_encode(bytes, length);

    json_set_string(data, key, encoded);
}

static cJSON *secret_data_of(const struct store *store)
{
    cJSON *data = cJSON_CreateObject();

    if (store->overflow.parts == 0) {
        set_base64(data, KEY_LEDGER, buffer_text(&store->saved), store->saved.length);
        return data;
    }

    OWNED(cJSON_Delete) cJSON *pointer = cJSON_CreateObject();
    json_set_string(pointer, "blob", store->overflow.digest.text);
    json_set_integer(pointer, "parts", store->overflow.parts);

    OWNED(free) char *text = json_print(pointer);
    set_base64(data, KEY_OVERFLOW, text, strlen(text));
    return data;
}

static struct error *read_secret(struct client client, const struct stack_spec *spec,
                                 const cJSON *secret, struct store *found)
{
    OWNED(buffer_done) struct buffer text = {0};
    OWNED(cJSON_Delete) cJSON *pointer = NULL;

    if (!text_equal(json_string(secret, "type"), STATE_SECRET_TYPE))
        return error_new("it is not of the type " STATE_SECRET_TYPE);
    if (!json_string(secret, "data." KEY_OVERFLOW))
        return base64_decode(text_or(json_string(secret, "data." KEY_LEDGER), ""), &found->saved);

    TRY(base64_decode(json_string(secret, "data." KEY_OVERFLOW), &text));
    TRY(json_parse(buffer_text(&text), text.length, &pointer));
    found->overflow.digest = digest_from_text(json_string(pointer, "blob"));
    found->overflow.parts = json_integer(pointer, "parts", 0);
    return blob_read(client, spec, &found->overflow, &found->saved);
}

static void note_version(struct store *store, const cJSON *secret)
{
    text_replace(&store->version, text_copy(json_string(secret, "metadata.resourceVersion")));
}

static struct error *load_ledger(struct store *store, struct client client, struct model *model)
{
    OWNED(free) char *path = ledger_path(model->spec);
    OWNED(cJSON_Delete) cJSON *secret = NULL;
    OWNED(error_free) struct error *error = client_get(client, path, DETAIL_FULL, &secret);

    if (api_is_not_found(error) && store->saved.length == 0) {
        model->ledger = ledger_new();
        return NULL;
    }
    if (error && !api_is_not_found(error))
        return TAKE(error);
    if (secret) {
        store_done(store);
        *store = (struct store){0};
        note_version(store, secret);
        TRY(read_secret(client, model->spec, secret, store));
    }
    store->needs_audit = true;
    return ledger_decode(&store->saved, &model->ledger);
}

struct error *store_load_ledger(struct store *store, struct client client, struct model *model)
{
    OWNED(free) char *name = state_secret_name(model->spec, LEDGER_SUFFIX);
    struct error *error = load_ledger(store, client, model);

    /* What cannot be read is not remembered, so that deleting its Secret gives a fresh start. */
    if (error_is(error, ERROR_OTHER))
        store_done(store);
    return error_wrap(error, "cannot read the Secret %s", name);
}

struct error *store_load_revision(struct client client, struct model *model, const char *digest)
{
    const struct stored_revision *stored = map_get(&model->ledger->revisions, digest);
    OWNED(buffer_done) struct buffer bytes = {0};
    struct revision *revision = NULL;

    if (model_revision(model, digest) || !stored || stored->blob.parts == 0)
        return NULL;

    OWNED(error_free) struct error *error = blob_read(client, model->spec, &stored->blob, &bytes);
    if (api_is_not_found(error) || error_is(error, ERROR_DAMAGED)) {
        events_add(&model->events, REASON_REVISION_LOST, "cannot read the stored revision %s: %s",
                   digest, error->message);
        ledger_keep_revision(model->ledger, digest)->blob = (struct blob){0};
        return NULL;
    }
    if (!error)
        error = revision_decode(&bytes, &revision);
    if (!error)
        model_keep_revision(model, revision);
    return error_wrap(TAKE(error), "cannot read the stored revision %s", digest);
}

struct error *store_load_needed(struct client client, struct model *model)
{
    OWNED(map_done) struct map needed = {0};

    model_needed_revisions(model, &needed);
    MAP_FOREACH (digest, &needed)
        TRY(store_load_revision(client, model, digest->key));
    MAP_FOREACH (slot, &model->revisions)
        if (slot->value != model->desired && !map_has(&needed, slot->key))
            revision_free(map_remove(&model->revisions, slot->key));
    return NULL;
}

static struct error *save_revisions(struct store *store, struct client client, struct model *model)
{
    MAP_FOREACH (slot, &model->ledger->revisions) {
        struct stored_revision *stored = slot->value;
        const struct revision *revision = model_revision(model, slot->key);
        OWNED(buffer_done) struct buffer bytes = {0};

        if (stored->blob.parts > 0 || !revision)
            continue;
        revision_encode(revision, &bytes);
        store->needs_audit |= store->saved.length > 0; /* it may replace another */
        TRY(blob_write(client, model->spec, &bytes, &stored->blob));
        model->ledger->dirty = true;
    }
    return NULL;
}

struct replacement {
    const cJSON *expected;
    const cJSON *data;
};

static struct error *replace_data(void *context, const cJSON *latest, cJSON *patch)
{
    const struct replacement *replacement = context;
    const cJSON *stored = json_member(latest, "data");

    if (cJSON_Compare(stored, replacement->data, true))
        return NULL;
    if (!cJSON_Compare(stored, replacement->expected, true))
        return error_new("someone else has changed the ledger");
    patch_add(patch, "add", "/data", cJSON_Duplicate(replacement->data, true));
    return NULL;
}

static struct error *write_ledger(const struct store *old, struct store *new, struct client client,
                                  const struct stack_spec *spec)
{
    OWNED(free) char *name = state_secret_name(spec, LEDGER_SUFFIX);
    OWNED(free) char *path = ledger_path(spec);
    OWNED(cJSON_Delete) cJSON *expected = secret_data_of(old);
    OWNED(cJSON_Delete) cJSON *data = secret_data_of(new);
    OWNED(cJSON_Delete) cJSON *secret = cJSON_CreateObject();
    OWNED(error_free) struct error *error = NULL;
    struct replacement replacement = {expected, data};

    json_set_string(json_ensure_object(secret, "metadata"), "resourceVersion", old->version);
    json_set(secret, "data", cJSON_Duplicate(expected, true));
    if (old->saved.length > 0)
        error = client_update(client, path, DETAIL_FULL, replace_data, &replacement, &secret);
    if (old->saved.length == 0 || api_is_not_found(error)) {
        cJSON_Delete(TAKE(secret));
        error_replace(&error, state_secret_create(client, spec, name, TAKE(data), false, &secret));
    }
    note_version(new, secret);
    return TAKE(error);
}

static struct error *save_ledger(struct store *store, struct client client, struct model *model)
{
    size_t revisions = map_count(&model->ledger->revisions);
    struct store new = {
        .revisions = revisions,
        .needs_audit =
            store->needs_audit || store->overflow.parts > 0 || revisions < store->revisions,
    };
    struct error *error = NULL;

    ledger_encode(model->ledger, &new.saved);
    buffer_shrink(&new.saved);
    if (new.saved.length > BLOB_PART_SIZE)
        error = blob_write(client, model->spec, &new.saved, &new.overflow);
    if (!error)
        error = write_ledger(store, &new, client, model->spec);
    if (error) {
        store_done(&new);
        return error;
    }
    store_done(store);
    *store = new;
    model->ledger->dirty = false;
    return NULL;
}

struct error *store_commit(struct store *store, struct client client, struct model *model)
{
    TRY(error_wrap(save_revisions(store, client, model), "cannot store the revision"));

    /* A Stack that has never begun leaves nothing behind. */
    if (!model->ledger->dirty ||
        (map_count(&model->ledger->revisions) == 0 && store->saved.length == 0))
        return NULL;
    return error_wrap(save_ledger(store, client, model), "cannot store the ledger");
}

struct error *store_audit(struct store *store, struct client client, struct model *model)
{
    OWNED(free) char *ledger_name = state_secret_name(model->spec, LEDGER_SUFFIX);
    OWNED(map_done) struct map unclaimed = {0};

    TRY(state_secrets_list(client, model->spec, &unclaimed));
    if (!map_has(&unclaimed, ledger_name) && store->saved.length > 0)
        TRY(state_secret_relabel(client, model->spec, ledger_name));
    if (!map_has(&unclaimed, ledger_name) ||
        !blob_claim_parts(model->spec, &store->overflow, &unclaimed))
        model->ledger->dirty = true;
    map_remove(&unclaimed, ledger_name);
    MAP_FOREACH (slot, &model->ledger->revisions) {
        const struct stored_revision *stored = slot->value;

        if (!blob_claim_parts(model->spec, &stored->blob, &unclaimed))
            ledger_keep_revision(model->ledger, slot->key)->blob = (struct blob){0};
    }
    /* With no ledger, these may be the first half of a restore. */
    if (store->saved.length > 0)
        TRY(state_secrets_delete(client, model->spec, &unclaimed));
    store->needs_audit = false;
    return NULL;
}

struct error *store_delete(struct client client, const struct stack_spec *spec)
{
    OWNED(map_done) struct map names = {0};

    TRY(state_secrets_list(client, spec, &names));
    return state_secrets_delete(client, spec, &names);
}
