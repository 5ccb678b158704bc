/* All that evenkeel keeps of a live object: some two hundred bytes, shared and never changed. */
#pragma once

#include "evenkeel/kube/resource.h"
#include "evenkeel/payload/kinds.h"
#include "evenkeel/payload/rival.h"

enum prune_policy {
    PRUNE_UNSET,
    PRUNE_ALLOWED,
    PRUNE_FORBIDDEN,
};

struct observation {
    const struct resource *resource;

    /* None is NULL; what the object lacks is "". */
    const char *uid;
    const char *resource_version;
    const char *owner;  /* the Stack that its annotation names */
    const char *writer; /* the other field manager that wrote last */
    const char *health_message;
    struct rival rival;

    /* Whoever changes or removes a field that we applied takes it out of our managedFields entry,
     * so drift needs no diff. */
    uint64_t applied;     /* a hash of that entry and of the generation */
    uint64_t fingerprint; /* of that and the rest that makes an object suspect; not of its status */

    enum health_state health;
    enum prune_policy prune;
    bool serving;
    bool finished;
    bool terminating;
    bool labelled;
    bool held;
    bool replace;
    bool applied_by_us;
    bool applied_by_other;
    bool patched_by_us;
    bool we_hold_replicas;
    bool scaled_by_other;
    bool shares_lists; /* others may have entries in a list that an apply would replace whole */
};

/* Release it with shared_release(). `object` may be metadata alone where the kind has no health
 * rule. */
struct observation *observation_new(const struct resource *resource, const cJSON *object);

/* Whether a planner could tell the two apart. */
bool observation_differs(const struct observation *a, const struct observation *b);
