/* /healthz, /readyz and /metrics over plain HTTP, on a thread of their own. */
#pragma once

#include "evenkeel/base/error.h"

struct server;

/* These run on the server's thread. Each returns NULL if all is well, and otherwise what is not. */
struct probes {
    const char *(*health)(void *context);
    const char *(*readiness)(void *context);
    void *context;
};

/* `address` is "HOST:PORT", "[IPV6]:PORT", or ":PORT" for every address. */
MUST_USE struct error *server_start(const char *address, struct probes probes,
                                    struct server **server);
void server_stop(struct server *server);
DEFINE_OWNED(struct server, server_stop)
