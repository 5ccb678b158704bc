/* The manifests that a ConfigMap or a Secret holds. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/list.h"
#include "evenkeel/kube/client.h"
#include "evenkeel/kube/resource.h"

struct source_file {
    char *place; /* "ConfigMap web, key app.yaml" */
    struct buffer bytes;
};

struct source {
    const struct resource *resource; /* NULL for inline objects */
    const char *name;
    const char *key; /* NULL: every key */
    struct list files;
};

/* `settings` is an action's `source`, and must outlive the result. */
struct source *source_new(const cJSON *settings);
void source_free(void *source);

/* Fills in the files, in the order of their keys. Not found is for a missing key too. */
MUST_USE struct error *source_fetch(struct source *source, struct client client,
                                    const char *namespace);
