/* What -f names, as one gzipped file: a manifest, or a tar of a folder. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/error.h"
#include "evenkeel/base/list.h"

struct bundle {
    char *label;         /* for messages */
    const char *key;     /* in the Secret */
    struct buffer bytes; /* the same files always give the same bytes */
    struct list files;   /* struct source_file, if they are plain manifests */
    bool needs_tools;    /* it is a chart, a kustomization or an archive */
};

MUST_USE struct error *bundle_read(const char *path, struct bundle *bundle);
void bundle_done(struct bundle *bundle);
DEFINE_OWNED_VALUE(bundle_done)
