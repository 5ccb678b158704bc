/* One API server as libcurl sees it: its address, TLS and credentials. For the I/O
 * thread, once it is made. */
#pragma once

#include "evenkeel/kube/access.h"
#include "evenkeel/kube/config.h"

#include <curl/curl.h>

struct endpoint;

/* Takes over `config`, also on failure. It obtains the first credentials, and so may wait for
 * an exec plugin. */
MUST_USE struct error *endpoint_new(struct kube_config *config, struct endpoint **endpoint);

void endpoint_free(struct endpoint *endpoint);
DEFINE_OWNED(struct endpoint, endpoint_free)

/* Points `easy` at `path` on the server, and adds the credentials to it and to `headers`. */
void endpoint_prepare(struct endpoint *endpoint, const char *path, CURL *easy,
                      struct curl_slist **headers);

void endpoint_access(const struct endpoint *endpoint, struct access *access);

/* "HOST:PORT" */
const char *endpoint_host(const struct endpoint *endpoint);

/* It never changes, so any thread may read it. */
const struct kube_config *endpoint_config(const struct endpoint *endpoint);

struct credentials *endpoint_credentials(struct endpoint *endpoint);
