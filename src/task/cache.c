#include "evenkeel/task/cache.h"

#include "evenkeel/base/lock.h"
#include "evenkeel/base/map.h"
#include "evenkeel/base/text.h"
#include "evenkeel/runtime/pool.h"

#include <pthread.h>
#include <stdatomic.h>

/* Fetches mostly wait, and renders take memory. Apart, a slow host holds up no render. */
#define FETCHES_AT_ONCE 8
#define RENDERS_AT_ONCE 2
#define DISPATCHES_AT_ONCE 32

struct entry {
    struct depot *depot;
    const char *key;
    struct map subscribers;
    struct map waiting;

    bool ordered;
    cJSON *fetch;          /* the order, until it starts */
    struct parcel *render; /* likewise */

    int64_t began_ms;      /* of the last job that has ended */
    struct error *error;   /* of that job */
    struct parcel *result; /* of the last that succeeded */
    char *validator;       /* with `result`, what the next fetch is told */
    bool distrusted;
};

struct depot {
    struct nats *nats;
    void (*wake)(void *context, const char *subscriber);
    void *context;
    struct pool *fetches;
    struct pool *renders;

    pthread_mutex_t mutex;
    struct map entries;
    atomic_bool closing;
};

struct depot *depot_new(struct nats *nats, void (*wake)(void *context, const char *subscriber),
                        void *context)
{
    struct depot *depot = xcalloc(1, sizeof *depot);

    depot->nats = nats;
    depot->wake = wake;
    depot->context = context;
    depot->fetches = pool_new(nats ? DISPATCHES_AT_ONCE : FETCHES_AT_ONCE);
    depot->renders = pool_new(nats ? DISPATCHES_AT_ONCE : RENDERS_AT_ONCE);
    pthread_mutex_init(&depot->mutex, NULL);
    return depot;
}

static void entry_free(void *pointer)
{
    struct entry *entry = pointer;

    map_done(&entry->subscribers);
    map_done(&entry->waiting);
    error_free(entry->error);
    parcel_release(entry->result);
    free(entry->validator);
    free(entry);
}

void depot_free(struct depot *depot)
{
    if (!depot)
        return;
    depot->closing = true;
    pool_free(depot->fetches);
    pool_free(depot->renders);
    map_clear(&depot->entries, entry_free);
    pthread_mutex_destroy(&depot->mutex);
    free(depot);
}

static void drop_if_unused(struct entry *entry)
{
    if (map_count(&entry->subscribers) == 0 && !entry->ordered)
        entry_free(map_remove(&entry->depot->entries, entry->key));
}

static bool is_wanted(void *context)
{
    const struct entry *entry = context;
    LOCK(&entry->depot->mutex);

    return !entry->depot->closing && map_count(&entry->subscribers) > 0;
}

static struct error *take_order(struct entry *entry, struct parcel **job)
{
    LOCK(&entry->depot->mutex);
    OWNED(cJSON_Delete) cJSON *head = TAKE(entry->fetch);

    *job = TAKE(entry->render);
    if (*job)
        return NULL;
    if (entry->result && !entry->distrusted) {
        json_set(head, "known",
                 cJSON_Duplicate(json_member(entry->result->head, "resolved"), true));
        json_set_string(head, "validator", entry->validator);
    }
    TRY(parcel_new(job));
    return parcel_seal(*job, TAKE(head));
}

static struct error *run(struct entry *entry, struct parcel **result)
{
    OWNED(parcel_release) struct parcel *job = NULL;
    struct patience patience = {is_wanted, entry};
    struct nats *nats = entry->depot->nats;

    TRY(take_order(entry, &job));
    if (!is_wanted(entry))
        return error_new("it was given up");
    TRY(nats ? nats_dispatch(nats, job, patience, result) : child_run(job, patience, result));

    const cJSON *head = (*result)->head;
    if (!json_member(head, "error"))
        return NULL;
    return error_with_code(json_bool(head, "refused", false) ? JOB_REFUSED : JOB_FAILED, "%s",
                           text_or(json_string(head, "error"), "it failed"));
}

static void settle(struct entry *entry, int64_t began_ms, struct error *error,
                   struct parcel *result)
{
    struct depot *depot = entry->depot;
    LOCK(&depot->mutex);

    if (!error && result && !json_bool(result->head, "unchanged", false)) {
        parcel_release(entry->result);
        entry->result = parcel_retain(result);
        entry->distrusted = false;
    }
    if (!error && result)
        text_replace(&entry->validator, text_copy(json_string(result->head, "validator")));
    if (!error && !entry->result)
        error = error_new("the worker's result is empty");
    if (error && error->code != JOB_REFUSED)
        error->code = JOB_FAILED;
    error_replace(&entry->error, error);
    entry->began_ms = began_ms;
    entry->ordered = false;
    MAP_FOREACH (subscriber, &entry->waiting)
        depot->wake(depot->context, subscriber->key);
    map_done(&entry->waiting);
    drop_if_unused(entry);
}

static void work(void *entry)
{
    int64_t began_ms = clock_steady_ms();
    OWNED(parcel_release) struct parcel *result = NULL;
    struct error *error = run(entry, &result);

    settle(entry, began_ms, error, result);
}

struct error *depot_collect(struct depot *depot, struct depot_claim claim, struct parcel **result,
                            bool *due)
{
    LOCK(&depot->mutex);
    struct entry *entry = map_ensure(&depot->entries, claim.key, sizeof *entry);

    entry->depot = depot;
    entry->key = map_slot(&depot->entries, claim.key)->key;
    map_slot(&entry->subscribers, claim.subscriber);
    if (entry->began_ms != 0 && entry->began_ms >= claim.not_before_ms) {
        if (entry->error)
            return error_copy(entry->error);
        *result = parcel_retain(entry->result);
        return NULL;
    }
    map_slot(&entry->waiting, claim.subscriber);
    *due = !entry->ordered;
    return NULL;
}

void depot_order_fetch(struct depot *depot, const char *key, cJSON *head)
{
    LOCK(&depot->mutex);
    struct entry *entry = map_get(&depot->entries, key);

    if (entry->ordered) { /* another subscriber was quicker */
        cJSON_Delete(head);
        return;
    }
    entry->ordered = true;
    entry->fetch = head;
    pool_submit(depot->fetches, work, entry);
}

void depot_order_render(struct depot *depot, const char *key, struct parcel *job)
{
    LOCK(&depot->mutex);
    struct entry *entry = map_get(&depot->entries, key);

    entry->ordered = true;
    entry->render = job;
    pool_submit(depot->renders, work, entry);
}

void depot_distrust(struct depot *depot, const char *key)
{
    LOCK(&depot->mutex);
    struct entry *entry = map_get(&depot->entries, key);

    if (entry)
        entry->distrusted = true;
}

void depot_unsubscribe(struct depot *depot, const char *key, const char *subscriber)
{
    LOCK(&depot->mutex);
    struct entry *entry = map_get(&depot->entries, key);

    if (!entry)
        return;
    map_remove(&entry->subscribers, subscriber);
    map_remove(&entry->waiting, subscriber);
    drop_if_unused(entry);
}
