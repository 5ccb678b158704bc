/* What goes with each request to prove who sends it, kept fresh. For one thread at a time. */
#pragma once

#include "evenkeel/kube/config.h"

/* A zeroed one is stale. */
struct credentials {
    char *authorization; /* the value of the header, or NULL */
    char *certificate_pem;
    char *key_pem;
    int64_t obtained_ms;
    int64_t stale_at_ms;
};

/* Reads the files again or runs the exec plugin, if the credentials are stale. */
MUST_USE struct error *credentials_refresh(struct credentials *credentials,
                                           const struct kube_config *config, int64_t now_ms);

/* The server refused what was sent at `sent_ms`. */
void credentials_reject(struct credentials *credentials, int64_t sent_ms);

void credentials_done(struct credentials *credentials);
DEFINE_OWNED_VALUE(credentials_done)
