/* The ledger's Secret. */
#include "revisions.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/state/blobs.h"

#include <string.h>

/* It has the ledger under one key, or under the other the blob that holds it. */
#define KEY_LEDGER "ledger"
#define KEY_OVERFLOW "overflow"

static void stored_ledger_done(struct stored_ledger *ledger)
{
    buffer_done(&ledger->bytes);
    free(ledger->version);
    *ledger = (struct stored_ledger){0};
}
DEFINE_OWNED_VALUE(stored_ledger_done)

void store_done(struct store *store)
{
    stored_ledger_done(&store->ledger);
    map_clear(&store->missing, free);
    map_done(&store->outdated);
    map_done(&store->referred);
    map_clear(&store->strays, free);
}

bool store_has_ledger(const struct store *store)
{
    return store->ledger.bytes.length > 0;
}

/* Takes over what `ledger` holds. */
static void remember(struct store *store, struct stored_ledger *ledger)
{
    stored_ledger_done(&store->ledger);
    store->ledger = *ledger;
    *ledger = (struct stored_ledger){0};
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

static cJSON *secret_data_of(const struct stored_ledger *ledger)
{
    cJSON *data = cJSON_CreateObject();

    if (ledger->overflow.parts == 0) {
        set_base64(data, KEY_LEDGER, buffer_text(&ledger->bytes), ledger->bytes.length);
        return data;
    }

    OWNED(cJSON_Delete) cJSON *pointer = cJSON_CreateObject();
    json_set_string(pointer, "blob", ledger->overflow.digest.text);
    json_set_integer(pointer, "parts", ledger->overflow.parts);

    OWNED(free) char *text = json_print(pointer);
    set_base64(data, KEY_OVERFLOW, text, strlen(text));
    return data;
}

static uint64_t hash_of_data(const cJSON *data)
{
    return hash_of_text(
        text_or(json_string(data, KEY_OVERFLOW), text_or(json_string(data, KEY_LEDGER), "")));
}

static bool holds(const cJSON *secret, const struct stored_ledger *ledger)
{
    OWNED(cJSON_Delete) cJSON *data = secret_data_of(ledger);

    return ledger->bytes.length > 0 &&
           hash_of_data(data) == hash_of_data(json_member(secret, "data"));
}

static void note_version(struct stored_ledger *ledger, const cJSON *secret)
{
    text_replace(&ledger->version, text_copy(json_string(secret, "metadata.resourceVersion")));
}

static struct error *note_superseded(struct store *store, const cJSON *secret)
{
    store->is_superseded = true;
    store->has_gone_back =
        resource_version_number(json_string(secret, "metadata.resourceVersion")) <
        resource_version_number(store->ledger.version);
    return error_of_kind(ERROR_CONFLICT, "someone else has changed the ledger");
}

/* `secret` stays NULL if there is none. */
static struct error *get_secret(struct client client, const struct stack_spec *spec, cJSON **secret)
{
    OWNED(free) char *path = ledger_path(spec);
    OWNED(error_free) struct error *error = client_get(client, path, DETAIL_FULL, secret);

    return api_is_not_found(error) ? NULL : TAKE(error);
}

static struct error *read_secret(struct client client, const struct stack_spec *spec,
                                 const cJSON *secret, struct stored_ledger *found)
{
    OWNED(buffer_done) struct buffer text = {0};
    OWNED(cJSON_Delete) cJSON *pointer = NULL;

    note_version(found, secret);
    if (!text_equal(json_string(secret, "type"), STATE_SECRET_TYPE))
        return error_new("it is not of the type " STATE_SECRET_TYPE);
    if (!json_string(secret, "data." KEY_OVERFLOW))
        return base64_decode(text_or(json_string(secret, "data." KEY_LEDGER), ""), &found->bytes);

    TRY(base64_decode(json_string(secret, "data." KEY_OVERFLOW), &text));
    TRY(json_parse(buffer_text(&text), text.length, &pointer));
    found->overflow.digest = digest_from_text(json_string(pointer, "blob"));
    found->overflow.parts = json_integer(pointer, "parts", 0);
    return blob_read(client, spec, &found->overflow, &found->bytes);
}

static struct error *load_ledger(struct store *store, struct client client, struct model *model)
{
    OWNED(cJSON_Delete) cJSON *secret = NULL;
    OWNED(stored_ledger_done) struct stored_ledger found = {0};

    TRY(get_secret(client, model->spec, &secret));
    if (!secret && !store_has_ledger(store)) {
        model->ledger = ledger_new();
        return NULL;
    }
    store->needs_audit = true;
    if (!secret)
        return ledger_decode(&store->ledger.bytes, &model->ledger);
    if (store->has_loaded && !holds(secret, &store->ledger) &&
        hash_of_data(json_member(secret, "data")) != store->unanswered)
        return note_superseded(store, secret);

    /* What cannot be read is not remembered, so that deleting its Secret gives a fresh start. */
    TRY(read_secret(client, model->spec, secret, &found));
    TRY(ledger_decode(&found.bytes, &model->ledger));
    remember(store, &found);
    store_name_secrets(store, model, &store->referred);
    store->revisions = map_count(&model->ledger->revisions);
    return NULL;
}

struct error *store_load_ledger(struct store *store, struct client client, struct model *model)
{
    OWNED(free) char *name = state_secret_name(model->spec, LEDGER_SUFFIX);

    TRY(error_wrap(load_ledger(store, client, model), "cannot read the Secret %s", name));
    store->has_loaded = true;
    return NULL;
}

struct error *store_verify(struct store *store, struct client client, const struct stack_spec *spec)
{
    OWNED(cJSON_Delete) cJSON *secret = NULL;

    TRY(error_wrap(get_secret(client, spec, &secret), "cannot read the ledger"));
    if (!secret) {
        store->needs_audit = true; /* which has it written again */
        return NULL;
    }
    if (!holds(secret, &store->ledger))
        return note_superseded(store, secret);
    note_version(&store->ledger, secret);
    return NULL;
}

struct replacement {
    const cJSON *expected;
    const cJSON *data;
};

static struct error *replace_data(void *context, const cJSON *latest, cJSON *patch)
{
    const struct replacement *replacement = context;
    uint64_t stored = hash_of_data(json_member(latest, "data"));

    if (stored == hash_of_data(replacement->data))
        return NULL;
    if (stored != hash_of_data(replacement->expected))
        return error_new("someone else has changed the ledger");
    patch_add(patch, "add", "/data", cJSON_Duplicate(replacement->data, true));
    return NULL;
}

static struct error *write_ledger(struct store *store, struct stored_ledger *new,
                                  struct client client, const struct stack_spec *spec)
{
    OWNED(free) char *name = state_secret_name(spec, LEDGER_SUFFIX);
    OWNED(free) char *path = ledger_path(spec);
    OWNED(cJSON_Delete) cJSON *expected = secret_data_of(&store->ledger);
    OWNED(cJSON_Delete) cJSON *data = secret_data_of(new);
    OWNED(cJSON_Delete) cJSON *secret = cJSON_CreateObject();
    OWNED(error_free) struct error *error = NULL;
    struct replacement replacement = {expected, data};

    store->unanswered = hash_of_data(data);
    json_set_string(json_ensure_object(secret, "metadata"), "resourceVersion",
                    store->ledger.version);
    json_set(secret, "data", cJSON_Duplicate(expected, true));
    if (store_has_ledger(store))
        error = client_update(client, path, DETAIL_FULL, replace_data, &replacement, &secret);
    if (!store_has_ledger(store) || api_is_not_found(error)) {
        cJSON_Delete(TAKE(secret));
        error_replace(&error, state_secret_create(client, spec, name, TAKE(data), false, &secret));
    }
    note_version(new, secret);
    return TAKE(error);
}

static struct error *save_ledger(struct store *store, struct client client, struct model *model)
{
    size_t revisions = map_count(&model->ledger->revisions);
    OWNED(stored_ledger_done) struct stored_ledger new = {0};

    ledger_encode(model->ledger, &new.bytes);
    buffer_shrink(&new.bytes);
    if (new.bytes.length > BLOB_PART_SIZE)
        TRY(blob_write(client, model->spec, &new.bytes, &new.overflow, &store->parts_left));
    TRY(write_ledger(store, &new, client, model->spec));

    store->needs_audit |= store->ledger.overflow.parts > 0 || revisions < store->revisions;
    store->revisions = revisions;
    remember(store, &new);
    store_name_secrets(store, model, &store->referred);
    model->ledger->dirty = false;
    return NULL;
}

struct error *store_commit(struct store *store, struct client client, struct model *model)
{
    TRY(error_wrap(revisions_save(store, client, model), "cannot store the revision"));

    /* A Stack that has never begun leaves nothing behind. */
    if (model->ledger->dirty &&
        (map_count(&model->ledger->revisions) > 0 || store_has_ledger(store)))
        TRY(error_wrap(save_ledger(store, client, model), "cannot store the ledger"));
    revisions_note_saved(store, model);
    return NULL;
}
