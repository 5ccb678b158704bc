/* Comparing the Secrets that exist with those that the stored ledger refers to, and deleting state.
 */
#include "revisions.h"

#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/state/blobs.h"

#include <string.h>

void store_name_secrets(const struct store *store, const struct model *model, struct map *names)
{
    OWNED(free) char *ledger_name = state_secret_name(model->spec, LEDGER_SUFFIX);

    map_slot(names, ledger_name);
    blob_name_parts(model->spec, &store->ledger.overflow, names);
    if (model->ledger)
        MAP_FOREACH (slot, &model->ledger->revisions)
            blob_name_parts(model->spec, &((const struct stored_revision *)slot->value)->blob,
                            names);
}

static bool has_all(const struct map *secrets, const struct map *names)
{
    MAP_FOREACH (name, names)
        if (!map_has(secrets, name->key))
            return false;
    return true;
}

/* A webhook may strip the label, so what is not found by it is looked for by its name. */
static struct error *list_all(struct client client, const struct stack_spec *spec,
                              const struct map *expected, struct map *secrets)
{
    TRY(state_secrets_list(client, spec, true, secrets));
    return has_all(secrets, expected) ? NULL : state_secrets_list(client, spec, false, secrets);
}

static bool blob_is_whole(const struct stack_spec *spec, const struct blob *blob,
                          const struct map *secrets)
{
    OWNED(map_done) struct map names = {0};

    blob_name_parts(spec, blob, &names);
    return has_all(secrets, &names);
}

/* A Secret that no ledger is known to have referred to is left from a crash, or else is the first
 * half of a restore, whose ledger has yet to come. */
static bool is_let_go(struct store *store, const char *name, int64_t now_ms)
{
    if (map_has(&store->referred, name))
        return true;

    int64_t *due_ms = map_ensure(&store->strays, name, sizeof *due_ms);
    if (*due_ms == 0)
        *due_ms = now_ms + timing_ms(TIMING_STATE_WAIT);
    return now_ms >= *due_ms;
}

int64_t store_next_audit_ms(const struct store *store)
{
    int64_t due_ms = NEVER_MS;

    MAP_FOREACH (slot, &store->strays)
        due_ms = MIN(due_ms, *(const int64_t *)slot->value);
    return due_ms;
}

static struct error *delete_unexpected(struct store *store, struct client client,
                                       const struct model *model, const struct map *secrets,
                                       const struct map *expected)
{
    MAP_FOREACH (slot, secrets) {
        if (map_has(expected, slot->key) || !is_let_go(store, slot->key, model->now_ms))
            continue;
        TRY(error_wrap(state_secret_delete(client, model->spec, slot->key, slot->value),
                       "cannot delete the Secret %s", slot->key));
        map_remove(&store->referred, slot->key);
        free(map_remove(&store->strays, slot->key));
    }
    MAP_FOREACH (slot, &store->referred)
        if (!map_has(expected, slot->key))
            map_remove(&store->referred, slot->key);
    MAP_FOREACH (slot, &store->strays)
        if (!map_has(secrets, slot->key) || map_has(expected, slot->key))
            free(map_remove(&store->strays, slot->key));
    return NULL;
}

struct error *store_audit(struct store *store, struct client client, struct model *model)
{
    const struct stack_spec *spec = model->spec;
    OWNED(free) char *ledger_name = state_secret_name(spec, LEDGER_SUFFIX);
    OWNED(map_done) struct map expected = {0};
    OWNED(state_secrets_clear) struct map secrets = {0};

    store_name_secrets(store, model, &expected);
    TRY(error_wrap(list_all(client, spec, &expected, &secrets), "cannot list the stored state"));

    const struct state_secret *ledger = map_get(&secrets, ledger_name);
    if (ledger && !text_equal(ledger->version, store->ledger.version))
        TRY(store_verify(store, client, spec));
    if (!ledger || !blob_is_whole(spec, &store->ledger.overflow, &secrets))
        model->ledger->dirty = true;
    MAP_FOREACH (slot, &model->ledger->revisions)
        if (!blob_is_whole(spec, &((const struct stored_revision *)slot->value)->blob, &secrets))
            revisions_note_missing(store, slot->key, model->now_ms);

    if (ledger && text_equal(ledger->version, store->ledger.version))
        TRY(delete_unexpected(store, client, model, &secrets, &expected));
    else
        map_clear(&store->strays, free);
    MAP_FOREACH (slot, &secrets)
        if (map_has(&expected, slot->key) &&
            !((const struct state_secret *)slot->value)->is_labelled)
            TRY(error_wrap(state_secret_relabel(client, spec, slot->key),
                           "cannot label the Secret %s", slot->key));
    store->needs_audit = false;
    return NULL;
}

static long number_after(const char *message, const char *marker)
{
    const char *at = strstr(message, marker);

    at = at ? strchr(at, '=') : NULL;
    return at ? strtol(at + 1, NULL, 10) : 0;
}

/* How many Secrets have to go before `wanted` more fit, or 0 if it is no quota that has refused
 * one. The server says "exceeded quota: NAME, requested: secrets=1, used: secrets=4, limited:
 * secrets=4". */
static long secrets_over_quota(const struct error *refusal, long wanted)
{
    if (!api_is_over_quota(refusal))
        return 0;
    return number_after(refusal->message, ", used: ") -
           number_after(refusal->message, ", limited: ") + wanted;
}

struct error *store_make_room(struct store *store, struct client client, struct model *model,
                              const struct error *refusal, bool *has_made_room)
{
    long excess = secrets_over_quota(refusal, MAX(store->parts_left, 1));
    OWNED(map_done) struct map in_use = {0};
    const struct map_slot *oldest = NULL;
    int64_t spare_parts = 0;

    if (excess <= 0)
        return NULL;
    TRY(store_load_ledger(store, client, model));
    model_needed_revisions(model, &in_use);
    MAP_FOREACH (slot, &model->ledger->revisions) {
        const struct stored_revision *stored = slot->value;

        if (map_has(&in_use, slot->key) || model_revision(model, slot->key) ||
            text_equal(slot->key, model->spec->pinned_digest))
            continue;
        spare_parts += stored->blob.parts;
        if (!oldest ||
            stored->completed_in < ((const struct stored_revision *)oldest->value)->completed_in)
            oldest = slot;
    }
    if (!oldest || spare_parts < excess)
        return NULL;

    struct digest dropped = digest_from_text(oldest->key);
    free(map_remove(&model->ledger->revisions, dropped.text));
    model->ledger->dirty = true;
    TRY(store_commit(store, client, model));
    events_add(&model->events, REASON_REVISION_DROPPED,
               "the stored revision %s is deleted to make room under a quota, and cannot be pinned "
               "any more",
               dropped.text);
    *has_made_room = true;
    return store_audit(store, client, model);
}

struct error *store_list(const struct store *store, struct client client, const struct model *model,
                         struct map *secrets)
{
    OWNED(map_done) struct map expected = {0};

    store_name_secrets(store, model, &expected);
    return list_all(client, model->spec, &expected, secrets);
}

/* The ledger goes last, so that a crash leaves no revision that nothing refers to. */
struct error *store_delete(struct client client, const struct stack_spec *spec,
                           const struct map *secrets)
{
    OWNED(free) char *ledger_name = state_secret_name(spec, LEDGER_SUFFIX);

    MAP_FOREACH (slot, secrets)
        if (!text_equal(slot->key, ledger_name))
            TRY(state_secret_delete(client, spec, slot->key, slot->value));
    if (!map_has(secrets, ledger_name))
        return NULL;
    return state_secret_delete(client, spec, ledger_name, map_get(secrets, ledger_name));
}
