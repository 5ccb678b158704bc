/* One cluster of a StackSet, and the Stack for it. */
#pragma once

#include "evenkeel/api/reason.h"
#include "evenkeel/api/spec.h"
#include "evenkeel/base/hash.h"
#include "evenkeel/base/json.h"
#include "evenkeel/kube/resource.h"

enum standing {
    STANDING_CHANGING, /* its Stack has yet to say how it stands with the present template */
    STANDING_INVALID,  /* the template gives no Stack for it */
    STANDING_UNREACHABLE,
    STANDING_EXEMPT,   /* suspended or pinned, on its own */
    STANDING_AWAITING, /* approval */
    STANDING_UPDATING,
    STANDING_FAILED,
    STANDING_UNHEALTHY, /* at the revision, but not Ready; or with no revision to go to */
    STANDING_READY,
};

struct member {
    const cJSON *secret; /* lent; its metadata */
    const char *cluster; /* the Secret's name */
    const char *wave;    /* or NULL */
    char *name;          /* of the Stack */
    char *problem;       /* why there can be no Stack, or NULL */
    struct digest template;

    cJSON *stack; /* as member_summarize() has left it, or NULL */
    enum standing standing;
    char *sources; /* what it resolves to, where that is the same for every cluster; or NULL */
    int64_t ready_since_ms; /* on the wall clock */
    bool unreported; /* its Stack has yet to answer a change, and may be updating or have failed */
    bool approved;   /* in this pass */
};

/* What the informer keeps of a member Stack: JSON text, from shared_new(). */
void *member_summarize(const struct resource *resource, const cJSON *stack);

/* Sets all from `standing` on, by `stack`. `template` is the StackSet's. */
void member_assess(struct member *member, const cJSON *template);

/* Whether its Stack has a revision to be approved that it has not been approved for. */
bool member_wants_approval(const struct member *member);

/* Left standing, it would let that revision past its wave if it came back. */
bool member_has_stale_approval(const struct member *member);

enum reason member_reason(const struct member *member);
const char *member_message(const struct member *member);

void member_free(void *member);
