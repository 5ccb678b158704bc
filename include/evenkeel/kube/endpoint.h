/* One API server as libcurl sees it: its address, TLS, credentials and open sockets. For the I/O
 * thread, once it is made. */
#pragma once

#include "evenkeel/kube/access.h"
#include "evenkeel/kube/config.h"

#include <curl/curl.h>

struct endpoint;

/* Takes over `config`, also on failure. */
MUST_USE struct error *endpoint_new(struct kube_config *config, struct endpoint **endpoint);

/* Only after its connections are closed. */
void endpoint_free(struct endpoint *endpoint);
DEFINE_OWNED(struct endpoint, endpoint_free)

/* Points `easy` at `path` on the server, and adds the credentials to it and to `headers`. */
MUST_USE struct error *endpoint_prepare(struct endpoint *endpoint, const char *path, CURL *easy,
                                        struct curl_slist **headers);

MUST_USE struct error *endpoint_access(struct endpoint *endpoint, struct access *access);

/* "HOST:PORT" */
const char *endpoint_host(const struct endpoint *endpoint);

void endpoint_reject_credentials(struct endpoint *endpoint, int64_t sent_ms);

/* For how long the quietest connection has received nothing. */
int64_t endpoint_longest_silence_ms(const struct endpoint *endpoint);

/* Breaks the connections that have been silent this long, which fails their requests. Returns
 * whether there were any. */
bool endpoint_cut_silent(struct endpoint *endpoint, int64_t silence_ms);
