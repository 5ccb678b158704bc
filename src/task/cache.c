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
    struct task_cache *cache;
    const char *key;
    struct map subscribers;
    struct map waiting;

    bool ordered;
    cJSON *fetch;                /* the order, until it starts */
    struct task_message *render; /* likewise */

    int64_t began_ms;            /* of the last task that has ended */
    struct error *error;         /* of that task */
    struct task_message *result; /* of the last that succeeded */
    char *validator;             /* with `result`, what the next fetch is told */
    bool distrusted;
};

struct task_cache {
    struct nats *nats;
    void (*wake)(void *context, const char *subscriber);
    void *context;
    struct pool *fetches;
    struct pool *renders;

    struct lock lock;
    struct map entries;
    atomic_bool closing;
};

struct task_cache *task_cache_new(struct nats *nats,
                                  void (*wake)(void *context, const char *subscriber),
                                  void *context)
{
    struct task_cache *cache = xcalloc(1, sizeof *cache);

    cache->nats = nats;
    cache->wake = wake;
    cache->context = context;
    cache->fetches = pool_new(nats ? DISPATCHES_AT_ONCE : FETCHES_AT_ONCE);
    cache->renders = pool_new(nats ? DISPATCHES_AT_ONCE : RENDERS_AT_ONCE);
    lock_init(&cache->lock, LOCK_TASK_CACHE);
    return cache;
}

static void entry_free(void *pointer)
{
    struct entry *entry = pointer;

    map_done(&entry->subscribers);
    map_done(&entry->waiting);
    error_free(entry->error);
    task_message_release(entry->result);
    free(entry->validator);
    free(entry);
}

void task_cache_free(struct task_cache *cache)
{
    if (!cache)
        return;
    cache->closing = true;
    pool_free(cache->fetches);
    pool_free(cache->renders);
    map_clear(&cache->entries, entry_free);
    lock_done(&cache->lock);
    free(cache);
}

static void drop_if_unused(struct entry *entry)
{
    if (map_count(&entry->subscribers) == 0 && !entry->ordered)
        entry_free(map_remove(&entry->cache->entries, entry->key));
}

static bool is_wanted(void *context)
{
    const struct entry *entry = context;
    LOCK(&entry->cache->lock);

    return !entry->cache->closing && map_count(&entry->subscribers) > 0;
}

static struct error *take_order(struct entry *entry, struct task_message **task)
{
    LOCK(&entry->cache->lock);
    OWNED(cJSON_Delete) cJSON *head = TAKE(entry->fetch);

    *task = TAKE(entry->render);
    if (*task)
        return NULL;
    if (entry->result && !entry->distrusted) {
        json_set(head, "known",
                 cJSON_Duplicate(json_member(entry->result->head, "resolved"), true));
        json_set_string(head, "validator", entry->validator);
    }
    TRY(task_message_new(task));
    return task_message_seal(*task, TAKE(head));
}

static struct error *run(struct entry *entry, struct task_message **result)
{
    OWNED(task_message_release) struct task_message *task = NULL;
    struct patience patience = {is_wanted, entry};
    struct nats *nats = entry->cache->nats;

    TRY(take_order(entry, &task));
    if (!is_wanted(entry))
        return error_new("it was given up");
    TRY(nats ? nats_dispatch(nats, task, patience, result) : child_run(task, patience, result));

    const cJSON *head = (*result)->head;
    if (!json_member(head, "error"))
        return NULL;
    return error_of_kind(json_bool(head, "refused", false) ? ERROR_INVALID_PAYLOAD : ERROR_OTHER,
                         "%s", text_or(json_string(head, "error"), "it failed"));
}

static void settle(struct entry *entry, int64_t began_ms, struct error *error,
                   struct task_message *result)
{
    struct task_cache *cache = entry->cache;
    LOCK(&cache->lock);

    if (!error && result && !json_bool(result->head, "unchanged", false)) {
        task_message_release(entry->result);
        entry->result = task_message_retain(result);
        entry->distrusted = false;
    }
    if (!error && result)
        text_replace(&entry->validator, text_copy(json_string(result->head, "validator")));
    if (!error && !entry->result)
        error = error_new("the worker's result is empty");
    if (error && error->kind != ERROR_INVALID_PAYLOAD)
        error->kind = ERROR_OTHER;
    error_replace(&entry->error, error);
    entry->began_ms = began_ms;
    entry->ordered = false;
    MAP_FOREACH (subscriber, &entry->waiting)
        cache->wake(cache->context, subscriber->key);
    map_done(&entry->waiting);
    drop_if_unused(entry);
}

static void work(void *entry)
{
    int64_t began_ms = clock_steady_ms();
    OWNED(task_message_release) struct task_message *result = NULL;
    struct error *error = run(entry, &result);

    settle(entry, began_ms, error, result);
}

struct error *task_cache_collect(struct task_cache *cache, struct task_claim claim,
                                 struct task_message **result, bool *due)
{
    LOCK(&cache->lock);
    struct entry *entry = map_ensure(&cache->entries, claim.key, sizeof *entry);

    entry->cache = cache;
    entry->key = map_slot(&cache->entries, claim.key)->key;
    map_slot(&entry->subscribers, claim.subscriber);
    if (entry->began_ms != 0 && entry->began_ms >= claim.not_before_ms) {
        if (entry->error)
            return error_copy(entry->error);
        *result = task_message_retain(entry->result);
        return NULL;
    }
    map_slot(&entry->waiting, claim.subscriber);
    *due = !entry->ordered;
    return NULL;
}

void task_cache_order_fetch(struct task_cache *cache, const char *key, cJSON *head)
{
    LOCK(&cache->lock);
    struct entry *entry = map_get(&cache->entries, key);

    if (entry->ordered) { /* another subscriber was quicker */
        cJSON_Delete(head);
        return;
    }
    entry->ordered = true;
    entry->fetch = head;
    pool_submit(cache->fetches, work, entry);
}

void task_cache_order_render(struct task_cache *cache, const char *key, struct task_message *task)
{
    LOCK(&cache->lock);
    struct entry *entry = map_get(&cache->entries, key);

    entry->ordered = true;
    entry->render = task;
    pool_submit(cache->renders, work, entry);
}

void task_cache_distrust(struct task_cache *cache, const char *key)
{
    LOCK(&cache->lock);
    struct entry *entry = map_get(&cache->entries, key);

    if (entry)
        entry->distrusted = true;
}

void task_cache_unsubscribe(struct task_cache *cache, const char *key, const char *subscriber)
{
    LOCK(&cache->lock);
    struct entry *entry = map_get(&cache->entries, key);

    if (!entry)
        return;
    map_remove(&entry->subscribers, subscriber);
    map_remove(&entry->waiting, subscriber);
    drop_if_unused(entry);
}
