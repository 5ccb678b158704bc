/* The stored revisions. The ledger goes on referring to one that is missing, since a restore may
 * bring it after the ledger. */
#include "revisions.h"

#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/state/blobs.h"

struct missing_revision {
    int64_t awaited_until_ms;
    bool is_damaged;
    bool is_reported;
    bool may_have_come;
};

void revisions_note_missing(struct store *store, const char *digest, int64_t now_ms)
{
    struct missing_revision *missing = map_ensure(&store->missing, digest, sizeof *missing);

    if (missing->awaited_until_ms == 0)
        missing->awaited_until_ms = now_ms + timing_ms(TIMING_STATE_WAIT);
    missing->may_have_come = false;
}

bool store_look_again(struct store *store)
{
    MAP_FOREACH (slot, &store->missing)
        ((struct missing_revision *)slot->value)->may_have_come = true;
    return map_count(&store->missing) > 0;
}

struct error *store_load_revision(struct store *store, struct client client, struct model *model,
                                  const char *digest)
{
    const struct stored_revision *stored = map_get(&model->ledger->revisions, digest);
    const struct missing_revision *missing = map_get(&store->missing, digest);
    OWNED(buffer_done) struct buffer bytes = {0};
    struct revision *revision = NULL;

    if (model_revision(model, digest) || !stored || stored->blob.parts == 0 ||
        (missing && !missing->may_have_come))
        return NULL;

    OWNED(error_free) struct error *error = blob_read(client, model->spec, &stored->blob, &bytes);
    if (api_is_not_found(error) || error_is(error, ERROR_DAMAGED)) {
        revisions_note_missing(store, digest, model->now_ms);
        ((struct missing_revision *)map_get(&store->missing, digest))->is_damaged =
            error_is(error, ERROR_DAMAGED);
        return NULL;
    }
    if (!error)
        error = revision_decode(&bytes, &revision);
    TRY(error_wrap(TAKE(error), "cannot read the stored revision %s", digest));
    model_keep_revision(model, revision);
    free(map_remove(&store->missing, digest));
    return NULL;
}

static struct error *load_all(struct store *store, struct client client, struct model *model,
                              const struct map *digests)
{
    MAP_FOREACH (digest, digests)
        TRY(store_load_revision(store, client, model, digest->key));
    return NULL;
}

struct error *store_load_needed(struct store *store, struct client client, struct model *model)
{
    OWNED(map_done) struct map needed = {0};

    model_needed_revisions(model, &needed);
    TRY(load_all(store, client, model, &needed));
    MAP_FOREACH (slot, &model->revisions)
        if (slot->value != model->desired && !map_has(&needed, slot->key))
            revision_free(map_remove(&model->revisions, slot->key));
    return NULL;
}

struct error *store_load_earlier(struct store *store, struct client client, struct model *model,
                                 struct earlier_revisions *earlier)
{
    OWNED(map_done) struct map digests = {0};

    model_needed_revisions(model, &digests);
    map_slot(&digests, model->ledger->desired.text);
    TRY(load_all(store, client, model, &digests));
    *earlier = (struct earlier_revisions){model_completed(model), model_partial(model),
                                          model_revision(model, model->ledger->desired.text)};
    return NULL;
}

int64_t store_awaits_revision_ms(struct store *store, struct model *model, const char *digest)
{
    struct missing_revision *missing = map_get(&store->missing, digest);

    if (!missing || model_revision(model, digest))
        return 0;
    if (!missing->is_damaged && model->now_ms < missing->awaited_until_ms)
        return missing->awaited_until_ms;
    if (!missing->is_reported)
        events_add(&model->events, REASON_REVISION_LOST,
                   "cannot read the stored revision %s: its Secrets are %s", digest,
                   missing->is_damaged ? "damaged" : "missing");
    missing->is_reported = true;
    return 0;
}

int64_t store_awaits_needed_ms(struct store *store, struct model *model)
{
    OWNED(map_done) struct map needed = {0};
    int64_t latest_ms = 0;

    if (map_count(&store->missing) > 0)
        model_needed_revisions(model, &needed);
    MAP_FOREACH (digest, &needed) {
        int64_t until_ms = store_awaits_revision_ms(store, model, digest->key);

        latest_ms = MAX(latest_ms, until_ms);
    }
    return latest_ms;
}

void store_desire(struct store *store, struct model *model, struct revision *revision)
{
    const struct revision *twin = model_revision(model, revision->digest.text);

    /* The same objects from a new commit: the stored copy has to say which. */
    if (revision_is_rendered(revision) &&
        map_has(&model->ledger->revisions, revision->digest.text) &&
        (!twin || !cJSON_Compare(twin->sources, revision->sources, true)))
        map_slot(&store->outdated, revision->digest.text);
    model_desire(model, model_keep_revision(model, revision));
}

static struct error *save(struct store *store, struct client client, struct model *model,
                          const struct revision *revision)
{
    OWNED(buffer_done) struct buffer bytes = {0};
    struct blob blob = {0};

    revision_encode(revision, &bytes);
    store->needs_audit |= store_has_ledger(store); /* it may replace another */
    TRY(blob_write(client, model->spec, &bytes, &blob, &store->parts_left));
    ledger_keep_revision(model->ledger, revision->digest.text)->blob = blob;
    return NULL;
}

struct error *revisions_save(struct store *store, struct client client, struct model *model)
{
    MAP_FOREACH (slot, &model->ledger->revisions) {
        const struct stored_revision *stored = slot->value;
        const struct revision *revision = model_revision(model, slot->key);
        bool is_stale = map_has(&store->missing, slot->key) || map_has(&store->outdated, slot->key);

        /* A copy that cannot be written again must not stop the repairs. */
        if (revision && (stored->blob.parts == 0 || is_stale) && !model_waits_for_storage(model) &&
            !model->spec->deleting)
            TRY(save(store, client, model, revision));
    }
    return NULL;
}

void revisions_note_saved(struct store *store, const struct model *model)
{
    if (model_waits_for_storage(model))
        return;
    map_done(&store->outdated);
    MAP_FOREACH (slot, &store->missing)
        if (model_revision(model, slot->key) || !map_has(&model->ledger->revisions, slot->key))
            free(map_remove(&store->missing, slot->key));
}
