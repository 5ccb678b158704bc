/* What a Stack knows about one object beyond its ledger. All of it is a cache: after a restart it
 * starts empty, and every object is applied again at a gentle pace. */
#pragma once

#include "evenkeel/payload/observation.h"
#include "evenkeel/plan/retry.h"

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
    bool may_have_objects; /* though it is not served: its CRD may still exist */
    char *definition_key;  /* of its CRD, if it is a custom kind that is served */
};

/* What the server has said when it was asked directly. The watch shows only what bears our label.
 */
struct lookup_state {
    struct observation *found; /* if the watch does not show it */
    bool absent;
    bool needed;     /* a write has met a conflict */
    bool unanswered; /* the last one */
    unsigned count;
    int64_t last_ms;
    uint64_t deleted_uid; /* hashed; the watch may go on showing it for a moment */
};

/* What our last apply sent and got back. */
struct applied_state {
    uint64_t manifest_hash; /* 0 if this process has not applied it */
    uint64_t fingerprint;
    unsigned epoch;
    int64_t changed_ms;
};

/* Until this process has applied it once. */
struct creation_state {
    bool announced; /* this process put it in the inventory */
    bool sent;      /* one that failed may have gone through */
};

/* An apply has shown that this manifest can be had only by deleting and creating. */
struct replacement_state {
    uint64_t manifest_hash;
    uint64_t fingerprint; /* of the live object that this is about, its uid included */
};

struct drift_state {
    unsigned repairs; /* in quick succession */
    int64_t repaired_ms;
    int64_t noticed_ms; /* of the drift that is waiting for its repair */
    bool suspected;     /* the watch saw it change, and there is no apply yet to compare it with */
    bool differs;       /* in Report mode */
};

/* Why it is not healthy, where its own status does not say. */
struct inspection_state {
    char *trouble;
    bool excused;
    uint64_t uid; /* hashed, of the object that was inspected */
    unsigned count;
    int64_t last_ms;
    int64_t due_ms;
};

/* A Job can finish and be deleted between two passes. */
struct job_state {
    uint64_t uid; /* hashed */
    struct observation *ending;
};

struct dry_run_state {
    unsigned round; /* of the preflight */
    bool would_replace;
    struct error *objection;

    /* Or NULL. It is apart from the object's own, since a repair may be failing at the same time.
     */
    struct retry_state *retry;
};

struct tracked {
    const char *key;
    const struct kind_view *kind;
    struct observation *live;  /* the best knowledge in this pass; NULL if it is not seen */
    struct retry_state *retry; /* or NULL */
    unsigned sweep;            /* the last pass that had a use for it */

    struct lookup_state lookup;
    struct applied_state applied;
    struct creation_state creation;
    struct replacement_state replacement;
    struct drift_state drift;
    struct inspection_state inspection;
    struct job_state job;
    struct dry_run_state dry_run;
};

void tracked_free(void *tracked);

/* Sets `live` from the informer's summary, which it takes over, and from the last look-up. */
void tracked_observe(struct tracked *object, struct observation *cached, const char *owner);

/* Notes what a request has shown. `seen` stays the caller's. */
void tracked_saw(struct tracked *object, struct observation *seen, const char *owner);
void tracked_saw_gone(struct tracked *object);

/* Each forgets one part. */
void tracked_reset_inspection(struct tracked *object);
void tracked_reset_applied(struct tracked *object);

bool tracked_can_be_asked_for(const struct tracked *object);
