/* What the simulated API server stores, and its controllers. api.h serves requests from it. */
#pragma once

#include "catalog.h"

/* The wall clock, when the simulated steady clock reads 0. */
#define EPOCH_MS ((int64_t)1700000000 * SECOND_MS)

/* The field manager of everyone but the operator. */
#define OTHER_MANAGER "someone"

enum owner {
    OWNER_NOBODY,
    OWNER_US,
    OWNER_OTHER_STACK,
    OWNER_HELM,
};

/* An object of the catalog, as read from its JSON. */
struct object {
    bool exists;
    uint64_t version;
    struct manifest manifest;

    enum owner owner;
    bool labelled;
    bool held;
    bool has_finalizer;
    bool protected_by_other; /* another field manager holds its prune annotation */
    bool running;            /* it is a Job that has not ended */

    int64_t judged_ms; /* when its controller looks at it next; 0 if it has no cause to */
    bool borrowed;     /* someone else made it, and no completed revision has wanted it since */
};

/* One version of any object. It never changes, and lasts as long as the cluster. */
struct record {
    char *key;
    const struct resource *resource;
    cJSON *json;
    const struct record *previous; /* NULL for a creation */
    bool deleted;
};

/* All that a backup holds. */
struct contents {
    struct map records; /* by key */
    uint64_t last_version;
    struct object objects[NAME_COUNT];
    unsigned job_successes[NAME_COUNT]; /* bit N: a Job with content N has succeeded */
};

struct cluster {
    int64_t now_ms;
    struct contents stored;
    struct list journal; /* every record, oldest first */
    unsigned uids;
    unsigned restores;

    /* Trouble that is not the manifest's fault. */
    bool refuses[NAME_COUNT];
    bool sickens[NAME_COUNT];
    unsigned secret_quota; /* 0 for none */
    bool strips_secret_labels;
};

void cluster_init(struct cluster *cluster);
void cluster_done(struct cluster *cluster);

void contents_copy(struct contents *to, const struct contents *from);
void cluster_restore(struct cluster *cluster, const struct contents *backup);

struct timestamp cluster_time(const struct cluster *cluster);

/* NULL if there is no such object. */
const cJSON *cluster_get(const struct cluster *cluster, const char *key);

/* False while the Namespace or the CRD that it needs is missing. */
bool cluster_supports(const struct cluster *cluster, enum name name);
bool cluster_serves(const struct cluster *cluster, const struct resource *resource);

/* Takes over `object` and stores it, with no condition, unless it changes nothing. An object that
 * is being deleted goes with its last finalizer. Returns the version that stands, or stood last. */
const cJSON *cluster_put(struct cluster *cluster, const struct resource *resource, const char *key,
                         cJSON *object);

/* Whatever its finalizers, and with all that is in a Namespace or of a CRD. */
void cluster_erase(struct cluster *cluster, const char *key);

/* An object with a finalizer only gets a deletionTimestamp. */
void cluster_delete(struct cluster *cluster, const char *key);

/* A merge patch by someone else, which also creates. It takes over `patch`. */
void cluster_patch(struct cluster *cluster, enum name name, cJSON *patch);

void cluster_set_sick(struct cluster *cluster, enum name name, bool sick);

/* Lets the controllers do what is due, and returns when they next have work. */
int64_t cluster_run_controllers(struct cluster *cluster);
