/* What a Stack knows about one object beyond its ledger. All of it is a cache: after a restart it
 * starts empty, and every object is applied again at a gentle pace. */
#pragma once

#include "evenkeel/payload/observation.h"

/* How well the objects of one kind can be seen. */
enum watch_state {
    WATCH_LISTING, /* the watch is starting */
    WATCH_SYNCED,
    WATCH_FAILED,           /* served, but the watch fails */
    WATCH_KIND_NOT_SERVED,  /* the cluster has no such kind */
    WATCH_DISCOVERY_FAILED, /* discovery fails */
};

struct kind_view {
    enum watch_state watch_state;
    struct error *problem;
    char *definition_key; /* of its CRD, if it is a custom kind that is served */
};

/* A request that failed, and when to try again. */
struct retry_state {
    struct error *error;
    uint64_t manifest_hash; /* the hash of the manifest, or 0 for a removal */
    unsigned count;
    int64_t since_ms; /* the first failure of this sort */
    int64_t last_ms;
    int64_t due_ms;
};

struct tracked {
    const char *key;
    const struct kind_view *kind;
    struct observation *live; /* the best knowledge in this pass; NULL if it is not seen */

    /* From asking the server directly. The watch shows only what bears our label. */
    struct observation *looked_up;
    bool absent; /* the server has said so */
    bool needs_look_up;
    unsigned look_ups;
    int64_t looked_up_ms;
    uint64_t dead_uid; /* hashed; the watch may go on showing it for a moment */

    /* From our last apply. */
    uint64_t applied_hash;
    uint64_t fingerprint;
    unsigned verified_epoch;
    int64_t changed_ms;
    bool creation_sent;   /* one that failed may have gone through */
    bool newly_entered;   /* this process put it in the inventory, and has yet to apply it */
    uint64_t replace_for; /* the manifest that can be had only by deleting and creating */
    struct retry_state *retry;

    /* Drift. */
    unsigned repair_streak;
    int64_t repaired_ms;
    int64_t drifted_ms; /* when the drift that is waiting for its repair was noticed */
    bool doubted;       /* the watch saw it change, and there is no apply yet to compare it with */
    bool differs;       /* in Report mode */

    /* From the last inspection. */
    char *trouble;
    bool excused;
    unsigned inspections;
    int64_t inspect_ms;

    /* A Job can finish and be deleted between two passes. */
    uint64_t job_uid;
    struct observation *job_ending;

    /* From the preflight. */
    unsigned tried_round;
    bool would_be_replaced;
    struct error *objection;

    unsigned sweep; /* the last pass that had a use for it */
};

void tracked_free(void *tracked);

/* Sets `live` from the informer's summary, which it takes over, and from the last look-up. */
void tracked_observe(struct tracked *object, struct observation *cached, const char *owner);

/* Notes what a request has shown. `seen` stays the caller's. */
void tracked_saw(struct tracked *object, struct observation *seen, const char *owner);
void tracked_saw_gone(struct tracked *object);

/* Takes over `error`. */
void tracked_note_failure(struct tracked *object, struct error *error, uint64_t manifest_hash,
                          int64_t now_ms);
void tracked_clear_retry(struct tracked *object);

bool tracked_can_be_asked_for(const struct tracked *object);
