/* What the parts of the transport share: transport.c opens and closes it, call.c carries requests,
 * liveness.c probes the server, renewal.c renews the credentials, and restore.c checks its
 * resourceVersions. */
#pragma once

#include "connection.h"
#include "evenkeel/kube/endpoint.h"
#include "evenkeel/kube/restore.h"
#include "evenkeel/kube/transport.h"

#include <pthread.h>

struct liveness {
    struct timer next_probe;
    struct request *probe;                /* while one is in flight */
    struct connection *probed_connection; /* while a probe is due or in flight */
    int64_t probed_ms;
    bool is_in_outage; /* the last probe has failed */
};

struct renewal {
    pthread_t thread;
    bool is_running;
    atomic_bool is_cancelled;

    /* The thread's own while it runs. */
    struct credentials fresh;
    struct error *error;
};

struct transport {
    struct loop *loop;
    struct endpoint *endpoint;
    struct list connections; /* never empty */
    struct call *calls;
    struct timer heartbeat;
    struct timer closing;
    _Atomic int64_t close_delay_ms;
    _Atomic bool closed;
    _Atomic int64_t expiry_ms;
    _Atomic int64_t last_beat_ms;
    _Atomic int64_t last_outage_ms;

    struct liveness liveness;
    struct renewal renewal;
    struct restore_detector restore;
    struct window window;

    struct remote remote;
    _Atomic enum reach reach;
    char *why_down;
};

/* All of these are for the I/O thread. */
void transport_fail_calls(struct transport *transport, const char *why);
void transport_send_held_calls(struct transport *transport);

void renewal_start_if_due(struct transport *transport);

/* Whether calls have to wait for the exec plugin. transport_send_held_calls() ends that. */
bool renewal_holds_calls(struct transport *transport);

/* For closing the transport: kills a plugin that is running. */
void renewal_cancel(struct transport *transport);

/* At each heartbeat: probes a connection that is silent, or a server that was unavailable. */
void liveness_check(struct transport *transport);

/* A request has failed in a way that an outage would explain. `connection` may be NULL. */
void liveness_note_failure(struct transport *transport, struct connection *connection,
                           bool was_answered);
void liveness_note_timeout(struct connection *connection);
