/* Where an API server is and how to be let in: from kubeconfigs, or from inside a Pod. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/json.h"

struct kube_config {
    char *server;
    char *ca_pem; /* NULL: trust the system's roots */
    bool skip_verify;
    char *tls_server_name;
    char *proxy_url;
    cJSON *plugin_config; /* what the cluster's entry holds for an exec plugin, or NULL */
    char *namespace;      /* the context's or the Pod's, or NULL */
    bool in_pod;
    cJSON *user; /* a kubeconfig's `user`, with absolute paths; see credentials.h */
};

/* Takes the first there is of: `file`, the files in KUBECONFIG, the Pod's service account, and
 * ~/.kube/config. `file` and `context` may be NULL. */
MUST_USE struct error *kube_config_load(const char *file, const char *context,
                                        struct kube_config **config);

/* For a kubeconfig from a Secret. One that names a command or a file is refused, since those would
 * be the operator's. */
MUST_USE struct error *kube_config_of_tenant(const struct buffer *text,
                                             struct kube_config **config);

/* Reads the PEM that `settings` holds as base64 in "NAME-data" or in the file that "NAME" names.
 * With neither, `pem` is left alone. */
MUST_USE struct error *kube_config_read_pem(const cJSON *settings, const char *name, char **pem);

void kube_config_free(struct kube_config *config);
DEFINE_OWNED(struct kube_config, kube_config_free)
