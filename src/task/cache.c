#include "evenkeel/task/cache.h"

#include "evenkeel/base/lock.h"
#include "evenkeel/base/map.h"
#include "evenkeel/base/text.h"
#include "evenkeel/runtime/pool.h"

#include <assert.h>
#include <stdatomic.h>

/* Fetches mostly wait, and renders take memory. Apart, a slow host holds up no render. */
static const struct fair_limits fetch_limits = {8, 12, 20};
static const struct fair_limits render_limits = {2, 2, 3};

/* A NATS worker does one task at a time, and there may be only two of them. So no Stack has more
 * than one fetch and one render with them. */
static const struct fair_limits nats_limits = {0, 32, 48};

struct entry {
    struct task_cache *cache;
    const char *key;
    struct map subscribers;
    struct map waiting;

    cJSON *fetch;                /* the order, until it starts */
    struct task_message *render; /* likewise */
    bool running;
    bool cancelled; /* the running task has been told to stop */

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

/* A place in a pool's queue. Each subscriber that waits for an order queues one, so that a shared
 * task starts at the earliest of their turns. The later tickets find nothing to do. */
struct ticket {
    struct task_cache *cache;
    char *key;
};

struct task_cache *task_cache_new(struct nats *nats,
                                  void (*wake)(void *context, const char *subscriber),
                                  void *context)
{
    struct task_cache *cache = xcalloc(1, sizeof *cache);

    cache->nats = nats;
    cache->wake = wake;
    cache->context = context;
    cache->fetches = pool_new_with_limits(nats ? nats_limits : fetch_limits);
    cache->renders = pool_new_with_limits(nats ? nats_limits : render_limits);
    lock_init(&cache->lock, LOCK_TASK_CACHE);
    return cache;
}

static void entry_free(void *pointer)
{
    struct entry *entry = pointer;

    map_done(&entry->subscribers);
    map_done(&entry->waiting);
    cJSON_Delete(entry->fetch);
    task_message_release(entry->render);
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
    if (map_count(&entry->subscribers) == 0 && !entry->running)
        entry_free(map_remove(&entry->cache->entries, entry->key));
}

static bool is_queued(const struct entry *entry)
{
    return entry->fetch || entry->render;
}

static bool is_wanted(void *context)
{
    struct entry *entry = context;
    LOCK(&entry->cache->lock);

    entry->cancelled |= entry->cache->closing || map_count(&entry->subscribers) == 0;
    return !entry->cancelled;
}

/* NULL if the order has been started or dropped since the ticket was queued. */
static struct entry *start_order(const struct ticket *ticket)
{
    LOCK(&ticket->cache->lock);
    struct entry *entry = map_get(&ticket->cache->entries, ticket->key);

    if (!entry || entry->running || !is_queued(entry) || ticket->cache->closing)
        return NULL;
    entry->running = true;
    entry->cancelled = false;
    return entry;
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
    TRY(nats ? nats_dispatch(nats, task, patience, result) : child_run(task, patience, result));

    const cJSON *head = (*result)->head;
    if (!json_member(head, "error"))
        return NULL;
    return error_of_kind(json_bool(head, "refused", false) ? ERROR_INVALID_PAYLOAD : ERROR_OTHER,
                         "%s",
                         text_or(json_string(head, "error"), "the task failed and gave no reason"));
}

static void store_outcome(struct entry *entry, int64_t began_ms, struct error *error,
                          struct task_message *result)
{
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
}

/* That a task was cancelled says nothing about its source. Whoever has subscribed since then is
 * woken, finds no outcome, and orders the task again. */
static void settle(struct entry *entry, int64_t began_ms, struct error *error,
                   struct task_message *result)
{
    struct task_cache *cache = entry->cache;
    LOCK(&cache->lock);

    if (error && entry->cancelled)
        error_free(error);
    else
        store_outcome(entry, began_ms, error, result);
    entry->running = false;
    MAP_FOREACH (subscriber, &entry->waiting)
        cache->wake(cache->context, subscriber->key);
    map_done(&entry->waiting);
    drop_if_unused(entry);
}

static void work(void *context)
{
    OWNED(free) struct ticket *ticket = context;
    OWNED(task_message_release) struct task_message *result = NULL;
    struct entry *entry = start_order(ticket);
    int64_t began_ms = clock_steady_ms();

    free(ticket->key);
    if (!entry)
        return;

    struct error *error = run(entry, &result);
    settle(entry, began_ms, error, result);
}

static void queue_ticket(const struct entry *entry)
{
    struct task_cache *cache = entry->cache;
    struct ticket *ticket = xmalloc(sizeof *ticket);

    *ticket = (struct ticket){cache, text_copy(entry->key)};
    pool_submit(entry->render ? cache->renders : cache->fetches, work, ticket);
}

struct error *task_cache_collect(struct task_cache *cache, struct task_claim claim,
                                 struct task_message **result, bool *due)
{
    LOCK(&cache->lock);
    struct entry *entry = map_ensure(&cache->entries, claim.key, sizeof *entry);

    /* A running task reads these without the lock. */
    if (!entry->cache) {
        entry->cache = cache;
        entry->key = map_slot(&cache->entries, claim.key)->key;
    }
    map_slot(&entry->subscribers, claim.subscriber);
    if (entry->began_ms != 0 && entry->began_ms >= claim.not_before_ms) {
        if (entry->error)
            return error_copy(entry->error);
        *result = task_message_retain(entry->result);
        return NULL;
    }
    if (is_queued(entry) && !map_has(&entry->waiting, claim.subscriber))
        queue_ticket(entry);
    map_slot(&entry->waiting, claim.subscriber);
    *due = !is_queued(entry) && !entry->running;
    return NULL;
}

void task_cache_order_fetch(struct task_cache *cache, const char *key, cJSON *head)
{
    LOCK(&cache->lock);
    struct entry *entry = map_get(&cache->entries, key);

    if (is_queued(entry) || entry->running)
        cJSON_Delete(head); /* another subscriber was quicker */
    else
        entry->fetch = head;
    if (!entry->running)
        queue_ticket(entry);
}

void task_cache_order_render(struct task_cache *cache, const char *key, struct task_message *task)
{
    LOCK(&cache->lock);
    struct entry *entry = map_get(&cache->entries, key);

    assert(!is_queued(entry) && !entry->running); /* a render has only one subscriber */
    entry->render = task;
    queue_ticket(entry);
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
