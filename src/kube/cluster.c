#include "evenkeel/kube/cluster.h"

#include "evenkeel/base/hash.h"
#include "evenkeel/base/lock.h"

#include <pthread.h>

struct entry {
    struct cluster cluster; /* first, so that a cluster leads back here */
    struct clusters *clusters;
    struct digest key;      /* of its kubeconfig; empty at home */
    struct map subscribers; /* to how often each has joined */
};

struct clusters {
    struct informer_handler handler;
    struct entry home;
    struct lock lock;
    struct map remotes;
};

static void entry_init(struct entry *entry, struct clusters *clusters, struct transport *transport)
{
    entry->clusters = clusters;
    entry->cluster = (struct cluster){transport, discovery_new(transport),
                                      informer_pool_new(transport, clusters->handler)};
}

static void entry_done(struct entry *entry)
{
    informer_pool_free(entry->cluster.informers);
    discovery_free(entry->cluster.discovery);
}

struct clusters *clusters_new(struct transport *home, struct informer_handler handler)
{
    struct clusters *clusters = xcalloc(1, sizeof *clusters);

    clusters->handler = handler;
    entry_init(&clusters->home, clusters, home);
    lock_init(&clusters->lock, LOCK_CLUSTERS);
    return clusters;
}

void clusters_free(struct clusters *clusters)
{
    if (!clusters)
        return;
    entry_done(&clusters->home);
    lock_done(&clusters->lock);
    free(clusters);
}

struct cluster *clusters_home(struct clusters *clusters)
{
    return &clusters->home.cluster;
}

static void reach_changed(void *context)
{
    const struct entry *entry = context;
    const struct informer_handler *handler = &entry->clusters->handler;
    LOCK(&entry->clusters->lock);

    MAP_FOREACH (subscriber, &entry->subscribers)
        handler->wake(handler->context, subscriber->key);
}

static struct error *connect_to(struct clusters *clusters, const struct buffer *kubeconfig,
                                struct entry **out)
{
    OWNED(free) struct entry *entry = xcalloc(1, sizeof *entry);
    struct remote remote = {clusters->home.cluster.transport, reach_changed, entry};
    struct kube_config *config = NULL;
    struct transport *transport = NULL;

    entry->clusters = clusters;
    TRY(kube_config_of_tenant(kubeconfig, &config));
    TRY(transport_new_remote(config, remote, &transport));
    entry_init(entry, clusters, transport);
    *out = TAKE(entry);
    return NULL;
}

static void count_in(struct entry *entry, const char *subscriber)
{
    ++*(size_t *)map_ensure(&entry->subscribers, subscriber, sizeof(size_t));
}

struct error *clusters_join(struct clusters *clusters, const struct buffer *kubeconfig,
                            const char *subscriber, struct cluster **cluster)
{
    struct digest key = digest_of(kubeconfig->data, kubeconfig->length);
    LOCK(&clusters->lock);
    struct entry *entry = map_get(&clusters->remotes, key.text);

    if (!entry) {
        TRY(connect_to(clusters, kubeconfig, &entry));
        entry->key = key;
        map_put(&clusters->remotes, key.text, entry);
    }
    count_in(entry, subscriber);
    *cluster = &entry->cluster;
    return NULL;
}

static struct entry *remote_entry(struct cluster *cluster)
{
    struct entry *entry = (struct entry *)cluster;

    return entry && entry != &entry->clusters->home ? entry : NULL;
}

void cluster_join_again(struct cluster *cluster, const char *subscriber)
{
    struct entry *entry = remote_entry(cluster);

    if (entry) {
        LOCK(&entry->clusters->lock);

        count_in(entry, subscriber);
    }
}

/* True for the last to leave. */
static bool count_out(struct entry *entry, const char *subscriber)
{
    LOCK(&entry->clusters->lock);

    if (--*(size_t *)map_get(&entry->subscribers, subscriber) == 0)
        free(map_remove(&entry->subscribers, subscriber));
    return map_count(&entry->subscribers) == 0 &&
           map_remove(&entry->clusters->remotes, entry->key.text);
}

void cluster_leave(struct cluster *cluster, const char *subscriber)
{
    struct entry *entry = remote_entry(cluster);

    /* Outside the lock, which its I/O thread may be waiting for. */
    if (entry && count_out(entry, subscriber)) {
        entry_done(entry);
        transport_free(entry->cluster.transport);
        free(entry);
    }
}
