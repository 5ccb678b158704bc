/* A watch with a cache that keeps a small summary of each object and never its body.
 *
 * The answers to our own writes are offered to it as well. It orders those and the watch's events
 * by resourceVersion, so that it is never behind what we wrote, whichever arrives first.
 * Only reading is for the I/O thread too. Keys are "NAMESPACE/NAME", or "/NAME". */
#pragma once

#include "evenkeel/base/map.h"
#include "evenkeel/kube/watcher.h"

struct informer;

/* These run on the I/O thread, or on the one that offers. Summaries come from shared_new(). */
struct informer_handler {
    void *(*summarize)(const struct resource *resource, const cJSON *object);

    /* `before` may be NULL. When the object is gone, `after` is the last that was known of it. */
    void (*changed)(void *context, const char *key, const void *before, const void *after,
                    bool gone);

    /* Tells each subscriber that informer_state() has a new answer. */
    void (*wake)(void *context, const char *subscriber);
    void *context;

    /* After a restore, `before` is NULL for each object. Its generation has gone back, so an equal
     * one does not mean an equal spec. */
    bool forgets_at_restore;
};

enum informer_state {
    INFORMER_LISTING, /* at first, and after a restore: its summaries are not to be trusted */
    INFORMER_SYNCED,
    INFORMER_FAILED,
};

struct informer *informer_new(struct transport *transport, struct watch_target target,
                              struct informer_handler handler);
void informer_free(struct informer *informer);

/* When it has failed, `failure` gets a copy of the reason. */
enum informer_state informer_state(struct informer *informer, struct error **failure);

/* A reference to the summary, for the caller to release, or NULL. */
void *informer_get(struct informer *informer, const char *key);

/* Adds a reference to each summary in a namespace, or in all for NULL, under its key. */
void informer_collect(struct informer *informer, const char *namespace, struct map *summaries);

void informer_offer(struct informer *informer, const cJSON *object);

/* Informers shared by all who need the same resource in the same namespace: started by the first,
 * stopped by the last. */
struct informer_pool;

struct informer_pool *informer_pool_new(struct transport *transport,
                                        struct informer_handler handler);
void informer_pool_free(struct informer_pool *pool);
struct informer *informer_pool_subscribe(struct informer_pool *pool, struct watch_target target,
                                         const char *subscriber);
void informer_pool_unsubscribe(struct informer_pool *pool, struct informer *informer,
                               const char *subscriber);
