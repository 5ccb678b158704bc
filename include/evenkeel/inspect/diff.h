/* What a revision would do to each object, by the planner's own rules and the server's dry run. */
#pragma once

#include "evenkeel/inspect/view.h"

enum change {
    CHANGE_CREATE,
    CHANGE_APPLY,     /* `live` and `wanted` are equal if that would change nothing */
    CHANGE_REPLACE,   /* it would be deleted and created */
    CHANGE_OVERWRITE, /* the server cannot say how it would come out, so `wanted` is the manifest */
    CHANGE_RELEASE,
    CHANGE_PRUNE,
};

/* All of it is lent. A Secret's values are masked, and what the server adds is left out. */
struct difference {
    enum change change;
    const char *key;
    const cJSON *live;   /* NULL if it is missing, or would be released */
    const cJSON *wanted; /* NULL if it leaves the payload */
};

struct diff_handler {
    struct error *(*take)(void *context, const struct difference *difference);
    void *context;
};

/* The view must be loaded. Objects that would not be written are left out. */
MUST_USE struct error *diff_revision(struct view *view, const struct revision *revision,
                                     struct diff_handler handler);
