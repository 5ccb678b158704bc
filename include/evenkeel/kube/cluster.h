/* A cluster as one credential sees it: its connection, its discovery and its watches. Those who
 * bring the same kubeconfig share one, and no others do. Thread-safe. */
#pragma once

#include "evenkeel/kube/discovery.h"
#include "evenkeel/kube/informer.h"

struct cluster {
    struct transport *transport;
    struct discovery *discovery;
    struct informer_pool *informers;
};

struct clusters;

/* `home` is the operator's own transport, and stays the caller's. The handler's `wake` also tells
 * the subscribers of a remote cluster when transport_reach() has a new answer. */
struct clusters *clusters_new(struct transport *home, struct informer_handler handler);
void clusters_free(struct clusters *clusters);

struct cluster *clusters_home(struct clusters *clusters);

/* Subscribes to the cluster of a tenant's kubeconfig. An error is about the kubeconfig. */
MUST_USE struct error *clusters_join(struct clusters *clusters, const struct buffer *kubeconfig,
                                     const char *subscriber, struct cluster **cluster);

/* Joining twice takes leaving twice. These two take NULL and the home cluster too. */
void cluster_join_again(struct cluster *cluster, const char *subscriber);
void cluster_leave(struct cluster *cluster, const char *subscriber);
