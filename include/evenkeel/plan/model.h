/* Everything that deciding looks at. It does no I/O and reads no clock: a pass fills it in, and a
 * test can too. */
#pragma once

#include "evenkeel/api/event.h"
#include "evenkeel/api/spec.h"
#include "evenkeel/payload/revision.h"
#include "evenkeel/plan/ledger.h"
#include "evenkeel/plan/polls.h"
#include "evenkeel/plan/tracked.h"

/* Something in the way, as a condition will say it. A zeroed one is none. */
struct obstacle {
    enum reason reason;
    char *message;
};

/* How long something has waited. It is kept in memory alone and starts again after an outage,
 * since the operator's own downtime must not fail an update. */
struct stopwatch {
    int64_t spent_ms;
    int64_t running_since_ms; /* 0 while it is stopped */
    int64_t expired_ms;
};

enum preflight_state {
    PREFLIGHT_IDLE,
    PREFLIGHT_RUNNING,
    PREFLIGHT_REFUSED,
    PREFLIGHT_PASSED,
};

struct preflight {
    enum preflight_state state;
    struct digest digest;
    unsigned round;
    int64_t started_ms;
    int64_t ended_ms;
    int64_t ended_wall_ms;
    unsigned epoch; /* in which it ended */
    unsigned refusals;
    char *refusal;
};

struct model {
    int64_t now_ms; /* steady */
    int64_t wall_ms;
    int64_t alerted_ms; /* when a watch asked for this pass, or 0 */
    struct stack_spec *spec;
    struct ledger *ledger;

    struct map revisions;           /* those in memory, by digest */
    const struct revision *desired; /* one of them, or NULL because of `unresolved` */
    struct obstacle unresolved;
    struct obstacle not_stored; /* why the ledger could not announce an attempt */
    int64_t store_again_ms;     /* when it may try again */
    bool refreshing;       /* the sources are being looked at, and `desired` may be out of date */
    bool uninstalling;     /* evenkeel's own CRD is being deleted */
    bool losing_namespace; /* the Stack's namespace is */

    struct map objects;   /* key to struct tracked, for every revision here and the inventory */
    unsigned epoch;       /* an object that was last verified in another is due again */
    int64_t verify_ms;    /* when the next few of those may go */
    int64_t unblocked_ms; /* when something was last written that others may have failed for */

    struct stopwatch *stopwatches; /* one per action and one for a rollback, made when needed */
    struct causes causes;
    struct preflight preflight;
    struct polls polls;

    int64_t repairs;
    cJSON *last_repair;      /* as in status.drift.last */
    struct digest warned_in; /* the revision that `warnings` is about */
    struct map warnings;     /* the texts that have become Events */
    struct list events;      /* struct event */
};

void model_done(struct model *model);

/* Takes over a revision, in place of any with its digest. */
const struct revision *model_keep_revision(struct model *model, struct revision *revision);

/* `revision` is one that it keeps. */
void model_desire(struct model *model, const struct revision *revision);

/* Each is NULL if there is none, or if it is not in memory. */
const struct revision *model_revision(const struct model *model, const char *digest);
const struct revision *model_completed(const struct model *model);
const struct revision *model_partial(const struct model *model);

/* Adds the digests of the revisions that planning needs, the desired one aside. */
void model_needed_revisions(const struct model *model, struct map *digests);

/* Whether there is no desired revision only because a source or a backup is on its way. */
bool model_is_resolving(const struct model *model);

/* Whether storing has failed, and the time to try it again has not come. */
bool model_waits_for_storage(const struct model *model);

/* Sets the two clocks. If the wall clock has jumped, the times that lie ahead move with it. */
void model_set_clocks(struct model *model, int64_t steady_ms, int64_t wall_ms);

/* Whether it is Reconciling, and free to repair. */
bool model_only_maintains(const struct model *model);

/* Whether the Stack is being deleted, and leaves all its objects behind. */
bool model_orphans(const struct model *model);

/* Made on first use. */
struct tracked *model_object(struct model *model, const char *key);

/* Has every object applied again, and every failure tried again at once. */
void model_verify_all(struct model *model);

struct stopwatch *model_stopwatch(struct model *model, size_t index);
void model_reset_stopwatches(struct model *model);

/* "Deployment/web"; the caller frees it. */
char *model_label(const struct model *model, const char *key);

/* Takes over `message`. REASON_NONE clears the obstacle. */
void obstacle_set(struct obstacle *obstacle, enum reason reason, char *message);
