#include "evenkeel/kube/informer.h"

#include "evenkeel/base/list.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/map.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/restore.h"

struct cached {
    void *summary;
    uint64_t version;
    bool offered; /* and the watch has yet to catch up with it */
    bool listed;  /* seen since the latest list began */
};

struct informer {
    struct transport *transport;
    const struct resource *resource;
    char *namespace;
    struct informer_handler handler;
    struct watcher *watcher;

    struct lock lock; /* held while handlers run, so that they see changes in order */
    struct map objects;
    struct map subscribers;
    uint64_t version;  /* the cache reflects every change up to this one */
    unsigned restores; /* the transport's count when the latest list began */
    bool listing;
    enum informer_state state;
    struct error *failure;
};

struct informer_pool {
    struct transport *transport;
    struct informer_handler handler;
    struct lock lock;
    struct list informers;
};

/* Where all are 0, whatever arrives last counts as newest. */
static uint64_t version_of(const cJSON *object)
{
    return resource_version_number(json_string(object, "metadata.resourceVersion"));
}

static char *key_of(const cJSON *object)
{
    return text_format("%s/%s", text_or(json_string(object, "metadata.namespace"), ""),
                       text_or(json_string(object, "metadata.name"), ""));
}

static void cached_free(void *pointer)
{
    struct cached *cached = pointer;

    if (cached)
        shared_release(cached->summary);
    free(cached);
}

static void store(struct informer *informer, const char *key, struct cached fresh)
{
    struct cached *cached = xmalloc(sizeof *cached);

    *cached = fresh;
    shared_retain(cached->summary);

    struct cached *before = map_put(&informer->objects, key, cached);
    bool is_known = before && !(before->version == 0 && informer->handler.forgets_at_restore);
    informer->handler.changed(informer->handler.context, key, is_known ? before->summary : NULL,
                              cached->summary, false);
    cached_free(before);
}

static void evict(struct informer *informer, const char *key, const void *last_summary)
{
    const struct cached *before = map_get(&informer->objects, key);

    informer->handler.changed(informer->handler.context, key, before ? before->summary : NULL,
                              last_summary, true);
    cached_free(map_remove(&informer->objects, key));
}

static void enter_state(struct informer *informer, enum informer_state state,
                        const struct error *failure)
{
    bool same = state == informer->state &&
                (!failure || text_equal(failure->message, informer->failure->message));

    if (same)
        return;
    informer->state = state;
    error_replace(&informer->failure, error_copy(failure));
    MAP_FOREACH (subscriber, &informer->subscribers)
        informer->handler.wake(informer->handler.context, subscriber->key);
}

static void on_listing(void *context)
{
    struct informer *informer = context;
    LOCK(&informer->lock);
    unsigned restores = transport_restore_count(informer->transport);
    bool is_restored = restores != informer->restores;

    /* Summaries stay until the list replaces them, so that no object seems missing meanwhile. */
    informer->restores = restores;
    informer->listing = true;
    informer->version = 0;
    MAP_FOREACH (slot, &informer->objects) {
        struct cached *cached = slot->value;

        cached->offered = false;
        cached->listed = false;
        if (is_restored)
            cached->version = 0;
    }
    if (is_restored)
        enter_state(informer, INFORMER_LISTING, NULL);
}

/* A list is at least as new as all that came before it. An older object in it shows a restore,
 * even if the cluster's version has since passed ours, or was raised as part of the restore. */
static bool shows_restore(const struct informer *informer, const struct cached *cached,
                          uint64_t listed_version)
{
    return informer->listing && cached && !cached->offered && listed_version != 0 &&
           listed_version < cached->version && restore_is_shown_by(informer->resource);
}

static void on_event(void *context, const cJSON *object, bool deleted)
{
    struct informer *informer = context;
    OWNED(free) char *key = key_of(object);
    OWNED(shared_release) void *summary = informer->handler.summarize(informer->resource, object);
    uint64_t version = version_of(object);
    LOCK(&informer->lock);
    const struct cached *cached = map_get(&informer->objects, key);

    if (shows_restore(informer, cached, version))
        restore_report(informer->transport, informer->resource);
    if (!informer->listing)
        informer->version = version;
    if (cached && cached->offered && version < cached->version)
        return;
    if (deleted)
        evict(informer, key, summary);
    else
        store(informer, key, (struct cached){summary, version, .listed = true});
}

static void on_listed(void *context, const char *resource_version)
{
    struct informer *informer = context;
    LOCK(&informer->lock);

    informer->listing = false;
    informer->version = resource_version_number(resource_version);
    MAP_FOREACH (slot, &informer->objects) {
        const struct cached *cached = slot->value;
        bool newer_than_list = cached->offered && cached->version > informer->version;

        if (!cached->listed && !newer_than_list)
            evict(informer, slot->key, cached->summary);
    }
    enter_state(informer, INFORMER_SYNCED, NULL);
}

static void on_failed(void *context, const struct error *error)
{
    struct informer *informer = context;
    LOCK(&informer->lock);

    /* Through a passing failure the cache stays the best knowledge that there is. */
    bool passing =
        api_is_expired(error) || api_is_unreachable(error) ||
        (informer->state == INFORMER_SYNCED && !api_is_not_found(error) && !api_is_refusal(error));

    if (!passing)
        enter_state(informer, INFORMER_FAILED, error);
}

struct informer *informer_new(struct transport *transport, struct watch_target target,
                              struct informer_handler handler)
{
    struct informer *informer = xcalloc(1, sizeof *informer);

    informer->transport = transport;
    informer->resource = target.resource;
    informer->namespace = text_copy(target.namespace);
    target.namespace = informer->namespace;
    informer->handler = handler;
    lock_init(&informer->lock, LOCK_INFORMER);
    informer->watcher = watcher_new(
        transport, target,
        (struct watch_handler){on_listing, on_event, on_listed, on_failed, .context = informer});
    return informer;
}

void informer_free(struct informer *informer)
{
    if (!informer)
        return;
    watcher_free(informer->watcher);
    map_clear(&informer->objects, cached_free);
    map_done(&informer->subscribers);
    error_free(informer->failure);
    free(informer->namespace);
    lock_done(&informer->lock);
    free(informer);
}

enum informer_state informer_state(struct informer *informer, struct error **failure)
{
    LOCK(&informer->lock);
    bool is_outdated = informer->restores != transport_restore_count(informer->transport);

    error_replace(failure, is_outdated ? NULL : error_copy(informer->failure));
    return is_outdated ? INFORMER_LISTING : informer->state;
}

void *informer_get(struct informer *informer, const char *key)
{
    LOCK(&informer->lock);
    const struct cached *cached = map_get(&informer->objects, key);

    return cached ? shared_retain(cached->summary) : NULL;
}

void informer_collect(struct informer *informer, const char *namespace, struct map *summaries)
{
    OWNED(free) char *prefix = namespace ? text_format("%s/", namespace) : text_copy("");
    LOCK(&informer->lock);

    MAP_FOREACH (slot, &informer->objects)
        if (text_starts_with(slot->key, prefix))
            map_put(summaries, slot->key, shared_retain(((struct cached *)slot->value)->summary));
}

void informer_offer(struct informer *informer, const cJSON *object)
{
    OWNED(free) char *key = key_of(object);
    OWNED(shared_release) void *summary = informer->handler.summarize(informer->resource, object);
    uint64_t version = version_of(object);
    LOCK(&informer->lock);
    const struct cached *cached = map_get(&informer->objects, key);
    bool overtaken = version <= informer->version || (cached && version <= cached->version);

    watcher_note_version(informer->watcher, version);
    if (version == 0 || !overtaken)
        store(informer, key, (struct cached){summary, version, .offered = true});
}

struct informer_pool *informer_pool_new(struct transport *transport,
                                        struct informer_handler handler)
{
    struct informer_pool *pool = xcalloc(1, sizeof *pool);

    pool->transport = transport;
    pool->handler = handler;
    lock_init(&pool->lock, LOCK_INFORMER_POOL);
    return pool;
}

void informer_pool_free(struct informer_pool *pool)
{
    if (!pool)
        return;
    LIST_FOREACH (struct informer, informer, &pool->informers)
        informer_free(informer);
    list_done(&pool->informers);
    lock_done(&pool->lock);
    free(pool);
}

static void add_subscriber(struct informer *informer, const char *subscriber)
{
    LOCK(&informer->lock);

    map_slot(&informer->subscribers, subscriber);
}

static size_t remove_subscriber(struct informer *informer, const char *subscriber)
{
    LOCK(&informer->lock);

    map_remove(&informer->subscribers, subscriber);
    return map_count(&informer->subscribers);
}

static size_t position_in_pool(const struct informer_pool *pool, const struct resource *resource,
                               const char *namespace)
{
    size_t position = 0;

    LIST_FOREACH (struct informer, informer, &pool->informers) {
        if (informer->resource == resource && text_equal(informer->namespace, namespace))
            break;
        position++;
    }
    return position;
}

struct informer *informer_pool_subscribe(struct informer_pool *pool, struct watch_target target,
                                         const char *subscriber)
{
    LOCK(&pool->lock);
    size_t position = position_in_pool(pool, target.resource, target.namespace);

    if (position == pool->informers.count)
        list_add(&pool->informers, informer_new(pool->transport, target, pool->handler));
    add_subscriber(pool->informers.items[position], subscriber);
    return pool->informers.items[position];
}

void informer_pool_unsubscribe(struct informer_pool *pool, struct informer *informer,
                               const char *subscriber)
{
    LOCK(&pool->lock);

    if (informer && remove_subscriber(informer, subscriber) == 0)
        informer_free(list_remove(&pool->informers,
                                  position_in_pool(pool, informer->resource, informer->namespace)));
}
