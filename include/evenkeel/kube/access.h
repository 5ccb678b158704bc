/* A copy of all that it takes to reach an API server and be let in, for a connection that libcurl
 * does not make. */
#pragma once

#include "evenkeel/kube/credentials.h"

#include <openssl/ssl.h>

struct access {
    bool tls;
    char *address; /* to connect to, with no brackets */
    int port;
    char *name;   /* that the certificate must bear */
    char *prefix; /* of every path */
    char *proxy_url;
    bool skip_verify;
    char *ca_pem;
    char *authorization;
    char *certificate_pem;
    char *key_pem;
};

void access_init(struct access *access, const struct kube_config *config,
                 const struct credentials *credentials);
void access_done(struct access *access);
DEFINE_OWNED_VALUE(access_done)

/* Set up to verify the server and to present the client certificate. The caller frees it, before
 * `access`. */
SSL_CTX *access_new_tls(const struct access *access);
