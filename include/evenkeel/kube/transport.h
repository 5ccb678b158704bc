/* Carries requests to one API server over HTTP/2: deadlines, Retry-After, renewed credentials,
 * and noticing a connection that has gone silent. Workers use it through client.h. */
#pragma once

#include "evenkeel/kube/access.h"
#include "evenkeel/kube/config.h"
#include "evenkeel/kube/loop.h"
#include "evenkeel/kube/request.h"
#include "evenkeel/kube/window.h"

struct transport;
struct call;

struct call_handler {
    /* If set, gets a successful response piece by piece, and returns false to end the call. */
    bool (*received)(void *context, const char *bytes, size_t length);

    /* Runs once, and never from inside transport_start(). The call is gone by then. */
    void (*finished)(void *context, struct request *request);
    void *context;

    /* If set, runs for each 429, also for one after which the request is sent again. */
    void (*throttled)(void *context);
};

/* Takes over `config`, also on failure, and starts the I/O thread. */
MUST_USE struct error *transport_new(struct kube_config *config, struct transport **transport);
void transport_free(struct transport *transport);
DEFINE_OWNED(struct transport, transport_free)

/* The transport to another cluster closes with the one at home. It keeps track of whether its
 * server answers, and while that is not so, every call fails at once. */
struct remote {
    const struct transport *home;
    void (*reach_changed)(void *context); /* on the I/O thread */
    void *context;
};

MUST_USE struct error *transport_new_remote(struct kube_config *config, struct remote remote,
                                            struct transport **transport);
bool transport_is_remote(const struct transport *transport);

enum reach {
    REACH_UP, /* always, at home */
    REACH_UNTRIED,
    REACH_DOWN,
};

/* From any thread but the I/O thread. While it is down, `why` gets the reason. */
enum reach transport_reach(struct transport *transport, char **why);

struct loop *transport_loop(const struct transport *transport);

/* From any thread but the I/O thread. After the delay, every call fails at once. */
void transport_close_after(struct transport *transport, int64_t delay_ms);

/* From any thread. It closes for good at that time on the steady clock, unless this is called again
 * before. A process that has been frozen past it sends nothing when it wakes. */
void transport_expire_at(struct transport *transport, int64_t steady_ms);

bool transport_is_closed(const struct transport *transport);

/* From any thread: whether the I/O thread has done nothing for minutes. */
bool transport_is_stuck(const struct transport *transport);

/* From any thread but the I/O thread. */
MUST_USE struct error *transport_access(struct transport *transport, struct access *access);

/* From any thread: when a probe last failed, on the steady clock, or 0. Other requests that
 * fail only set off a probe. */
int64_t transport_last_outage_ms(const struct transport *transport);

/* From any thread: how often the cluster has been found restored from a backup. What was learnt of
 * it before this number changed is not to be trusted. */
unsigned transport_restore_count(const struct transport *transport);

/* From any thread. Raises that number, and makes every watcher list again. From this moment each
 * informer reports INFORMER_LISTING until it has. */
void transport_note_restore(struct transport *transport);

/* From the I/O thread. */
struct window *transport_window(struct transport *transport);

/* From the I/O thread. The request must outlive the call. A cancelled call is not finished. */
struct call *transport_start(struct transport *transport, struct request *request,
                             struct call_handler handler);
void transport_cancel(struct call *call);
