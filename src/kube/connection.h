/* One HTTP/2 connection to an API server, or a pool of sockets where only HTTP/1.1 is spoken.
 *
 * Left to itself, libcurl opens a socket for each request that finds the others full, and does not
 * let a probe choose its socket. So calls are dealt out to connections, each with a libcurl
 * connection cache of its own. For the I/O thread. */
#pragma once

#include "evenkeel/base/list.h"

#include <curl/curl.h>

struct connection {
    CURLSH *cache;
    struct list sockets; /* int *, one for each that is open */
    size_t calls;        /* in flight */
};

struct connection *connection_new(void);

/* Only when it has no calls. */
void connection_free(struct connection *connection);

/* The first of `connections` that has room for a call. If none has, one is added. */
struct connection *connection_with_room(struct list *connections);

/* Sends `easy` over this connection. Detach it once `easy` has been cleaned up. */
void connection_attach(struct connection *connection, CURL *easy);
void connection_detach(struct connection *connection);

/* For how long none of its sockets has received anything, or 0 if it has none. */
int64_t connection_silence_ms(const struct connection *connection);

/* Breaks the sockets that have been silent this long, which fails their requests. Returns whether
 * there were any. */
bool connection_cut_silent(struct connection *connection, int64_t silence_ms);
