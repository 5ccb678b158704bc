/* Notices that etcd has been restored from a snapshot. A watch does not: it asks for the changes
 * after a version that now lies in the future, and the server lets it wait.
 *
 * The proof is a consistent list that is older than a version seen before of the same kind. A
 * lagging cache cannot fake that, since such a list waits for it. Versions of different kinds prove
 * nothing, since aggregated APIs and separate etcds count for themselves. For the I/O thread. */
#pragma once

#include "evenkeel/kube/resource.h"
#include "evenkeel/kube/transport.h"

/* What one watcher has seen. It lives inside the watcher, which fills in the first four members. */
struct seen_versions {
    const struct resource *resource;
    const char *namespace;
    loop_task list_again; /* called after a restore */
    void *context;

    bool is_watching;         /* and so its kind can be listed */
    _Atomic uint64_t highest; /* since the last restore */
    uint64_t highest_before_check;
    bool has_own_storage; /* its versions run ahead of the cluster's, so they prove nothing */
    struct seen_versions *prev, *next;
};

/* A part of the transport. A zeroed one is ready for use. */
struct restore_detector {
    _Atomic unsigned restores;
    unsigned restores_handled; /* by making the watchers list again */
    struct seen_versions *watchers;

    struct timer next_check;
    int64_t checked_ms;
    bool is_check_wanted; /* as soon as the one under way has ended */
    unsigned failures;

    /* The check under way. */
    struct seen_versions *listed;
    struct request *request;
    struct call *call;
    uint64_t cluster_version; /* 0 until its first list has been answered */
};

void restore_add_watcher(struct transport *transport, struct seen_versions *seen);
void restore_remove_watcher(struct transport *transport, struct seen_versions *seen);

/* From any thread. */
void restore_note_version(struct seen_versions *seen, uint64_t version);

/* Checks now, or within a second if it has just done so. */
void restore_check_soon(struct transport *transport);

/* Whether the kind is known to be in the cluster's main etcd. From any thread. */
bool restore_is_shown_by(const struct resource *resource);

/* Logs that versions of this kind went back, and calls transport_note_restore(). */
void restore_report(struct transport *transport, const struct resource *resource);
