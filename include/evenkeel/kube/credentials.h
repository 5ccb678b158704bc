/* What goes with each request to prove who sends it. For one thread at a time. */
#pragma once

#include "evenkeel/kube/config.h"

#include <stdatomic.h>

struct credentials {
    char *authorization; /* the value of the header, or NULL */
    char *certificate_pem;
    char *key_pem;
    int64_t obtained_ms;
    int64_t stale_at_ms; /* when to obtain new ones */
    bool is_refused;     /* by the server */
};

/* Whether obtaining them runs an exec plugin, and so may take long. */
bool credentials_need_plugin(const struct kube_config *config);

/* Reads the files or runs the plugin, to fill in the zeroed `fresh`. `is_cancelled` may be NULL. */
MUST_USE struct error *credentials_obtain(const struct kube_config *config,
                                          atomic_bool *is_cancelled, struct credentials *fresh);

/* Moves `fresh` into `credentials`. If obtaining them has failed with `error`, the old ones stay in
 * use for a while instead. */
void credentials_replace(struct credentials *credentials, struct credentials *fresh,
                         const struct error *error);

/* The server refused what was sent at `sent_ms`. */
void credentials_reject(struct credentials *credentials, int64_t sent_ms);

void credentials_done(struct credentials *credentials);
DEFINE_OWNED_VALUE(credentials_done)
