/* Lists a kind in pages and then watches it, for ever: it resumes a broken stream, lists again
 * when its place has expired or the cluster has been restored, and backs off. It keeps nothing;
 * informer.h is the cache. */
#pragma once

#include "evenkeel/kube/resource.h"
#include "evenkeel/kube/transport.h"

struct watcher;

struct watch_target {
    const struct resource *resource;
    const char *selector; /* or NULL; it must outlive the watcher */
    bool metadata_only;
    unsigned page_size;    /* 0: skip what exists, and report changes only */
    const char *namespace; /* or NULL for all; it must outlive the watcher */
};

/* These run on the I/O thread. Any but `event` may be NULL. */
struct watch_handler {
    void (*listing)(void *context);
    void (*event)(void *context, const cJSON *object, bool deleted);
    void (*listed)(void *context, const char *resource_version);
    void (*failed)(void *context, const struct error *error);
    void *context;
};

/* From any thread but the I/O thread. No handler runs once watcher_free() has returned. */
struct watcher *watcher_new(struct transport *transport, struct watch_target target,
                            struct watch_handler handler);
void watcher_free(struct watcher *watcher);

/* From any thread: the server has given this version to an object of the kind, in an answer that
 * did not come through the watch. It counts when looking for restores. */
void watcher_note_version(struct watcher *watcher, uint64_t version);
