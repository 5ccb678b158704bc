/* What transport.c, which keeps a connection alive, shares with call.c, which carries requests. */
#pragma once

#include "evenkeel/kube/endpoint.h"
#include "evenkeel/kube/transport.h"

struct transport {
    struct loop *loop;
    struct endpoint *endpoint;
    struct call *calls;
    struct timer liveness;
    struct request *probe; /* while one is in flight */
    struct timer closing;
    _Atomic int64_t close_delay_ms;
    _Atomic bool closed;
    _Atomic int64_t expiry_ms;
    _Atomic int64_t last_beat_ms;
    _Atomic int64_t last_outage_ms;

    _Atomic unsigned restores;
    struct window window;

    struct remote remote;
    _Atomic enum reach reach;
    char *why_down;
};

/* These are for the I/O thread. The first asks the server whether it is there. */
void transport_probe(struct transport *transport);
void transport_fail_calls(struct transport *transport, const char *why);
