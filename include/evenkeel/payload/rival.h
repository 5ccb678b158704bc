/* Another deployment tool that claims an object as its own. */
#pragma once

#include "evenkeel/base/json.h"

enum rival_tool {
    RIVAL_NONE,
    RIVAL_HELM,
    RIVAL_FLUX_KUSTOMIZATION,
    RIVAL_FLUX_HELM_RELEASE,
    RIVAL_ARGO_CD,
};

/* The strings are lent, and are "" where the object does not say. */
struct rival {
    enum rival_tool tool;
    const char *namespace; /* of a Helm release */
    const char *name;      /* for Argo CD it may be a tracking id, which starts with the name */
};

struct rival rival_of(const cJSON *object);
bool rival_equal(struct rival a, struct rival b);

/* "the Helm release web in shop". The caller frees it. */
char *rival_label(struct rival rival);
