/* A simulated API server with its controllers. Writes are conditional, as in src/apply. */
#pragma once

#include "catalog.h"

#include "evenkeel/plan/plan.h"

enum owner {
    OWNER_NOBODY,
    OWNER_US,
    OWNER_OTHER_STACK,
    OWNER_HELM,
};

struct object {
    bool exists;
    unsigned uid;
    unsigned version;
    unsigned generation;
    struct manifest manifest;

    enum owner owner;
    bool labelled;
    bool applied_by_us;
    bool held;
    bool has_finalizer;
    bool terminating;

    enum health_state health;
    int64_t judged_ms; /* when its controller looks at it next; 0 if it has no cause to */

    bool borrowed; /* someone else made it, and no completed revision has wanted it since */
};

struct cluster {
    int64_t now_ms;
    unsigned last_version;
    struct object objects[NAME_COUNT];

    /* Trouble that is not the manifest's fault. */
    bool refuses[NAME_COUNT];
    bool sickens[NAME_COUNT];

    unsigned job_successes[NAME_COUNT]; /* bit N: a Job with content N has succeeded */
};

/* `manifest` is what the step applies, if it applies any. */
struct outcome cluster_serve(struct cluster *cluster, const struct step *step,
                             const struct manifest *manifest);

/* NULL if there is no such object. */
struct observation *cluster_observe(const struct cluster *cluster, enum name name);

/* False while the Namespace or the CRD that it needs is missing. */
bool cluster_supports(const struct cluster *cluster, enum name name);

/* Unconditional, for anyone. After a direct change to an object, cluster_touch() publishes it. */
struct object *cluster_create(struct cluster *cluster, enum name name, struct manifest manifest);
void cluster_change(struct cluster *cluster, enum name name, struct manifest manifest);
void cluster_delete(struct cluster *cluster, enum name name);
void cluster_touch(struct cluster *cluster, enum name name);
void cluster_set_sick(struct cluster *cluster, enum name name, bool sick);

/* Lets the controllers do what is due, and returns when they next have work. */
int64_t cluster_run_controllers(struct cluster *cluster);
