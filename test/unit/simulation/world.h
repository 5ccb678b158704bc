/* One simulated run: a Stack as its user edits it, a cluster, and the real operator between them.
 * All of it follows from the seed. There is one world at a time. */
#pragma once

#include "faults.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/plan/ledger.h"
#include "evenkeel/runtime/controller.h"
#include "evenkeel/runtime/limiter.h"

/* Defines what the operator calls in place of `name`. meson.build lists these for the linker. */
#define SIMULATED(name) __typeof__(name) simulated_##name __asm__("__wrap_" #name)

/* A payload that the user has asked for at some time. */
struct edition {
    struct payload payload;
    struct digest digest;
    uint64_t bit; /* stands for it in a set of editions */
};

struct settings {
    bool suspend;
    bool rollback;
    bool deleting;
    enum adoption adopt;
    enum deletion_policy deletion_policy;
    unsigned max_attempts;
    unsigned reconcile_request;
};

/* What the user wants, and what the properties remember. A restore sets these back too. */
struct facts {
    struct settings settings;
    const struct edition *desired;
    const struct edition *pinned;   /* or NULL */
    uint64_t desired_in_generation; /* the editions that the Stack's generation has stood for */
    uint64_t completed;             /* the editions that have ever completed */

    /* Someone else's object has had the name since it last left the inventory. Such an object may
     * be given back, and so may one that a repair or a replacement has put in its place. */
    bool may_be_adopted[NAME_COUNT];

    /* Someone else has changed or deleted it since the operator last applied it. */
    bool disturbed[NAME_COUNT];

    /* The stored ledger may have lost track of it, in a way that docs/guarantees.md allows. */
    bool may_be_orphan[NAME_COUNT];
    bool state_may_stay;
};

struct backup {
    struct contents contents;
    struct facts facts;
    bool is_of_an_update;
    struct map arriving; /* the records that a backup tool has yet to restore, by key */
};

/* A token bucket, which is full again at that time. */
struct allowance {
    int64_t full_ms;
};

/* The running operator, and what stands in for its threads and its connection. */
struct process {
    struct stack_operator *operator;
    bool crashed; /* its requests go nowhere, and it is restarted when its pass returns */

    struct workqueue *queue;
    reconciler reconcile;
    void *context;
    struct limiter limiter;
    struct list alarms; /* each an int64_t: a time at which the queue may have a key */
    struct list tasks;  /* submitted to a pool */
    struct list watchers;

    int64_t outage_ms;
    unsigned restores;          /* that it has noticed */
    unsigned restores_handled;  /* by making the watches list again */
    int64_t notices_restore_ms; /* 0 unless there is one that it has yet to notice */
    bool is_unaware_of_restore; /* until a pass starts after it has noticed */
    struct settings known;      /* the latest that it has read, or has been told to read */
    int64_t generation_read;    /* of the Stack, when it last read all of it */
    int64_t generation_at_pass_start;
};

struct world {
    uint64_t random;
    bool tracing;
    char *violation; /* the first property that failed */

    struct cluster cluster;
    struct process process;
    struct faults faults;
    int64_t clock_error_ms; /* of the operator's wall clock */
    unsigned interjections; /* events that are yet to happen between two requests of a pass */

    struct list editions;
    bool uses_config_map; /* for the objects of the second action */
    struct facts facts;
    struct backup backup;
    struct ledger *committed; /* decoded from its Secret; empty if there is none */

    unsigned events_sent;
    unsigned immediate_passes; /* in a row */
    struct allowance passes;
    struct allowance requests;
};

extern struct world *current_world;

/* world.c */
void world_init(struct world *world, uint64_t seed, bool tracing);
void world_done(struct world *world);
DEFINE_OWNED_VALUE(world_done)

unsigned world_pick(struct world *world, unsigned count);
bool world_chance(struct world *world, unsigned percent);
PRINTF_LIKE(2, 3) void world_trace(const struct world *world, const char *format, ...);

struct edition *world_edition(const struct world *world, const char *digest);
void world_read_ledger(struct world *world);

/* By the committed ledger; NULL if there is none. */
struct edition *world_completed(const struct world *world);

/* The pinned edition, or else the desired one. */
const struct edition *world_goal(const struct world *world);

bool world_is_finalized(const struct world *world);

/* 0 if there is no Stack. */
int64_t world_generation(const struct world *world);

/* Whether the stored status says so, about the Stack's current generation. */
bool world_condition_is_true(const struct world *world, const char *type);
bool world_status_is_current(const struct world *world);

/* user.c: these write the Stack and its source. */
void user_desire(struct world *world, const struct payload *payload);
void user_apply_settings(struct world *world);
void user_pin(struct world *world, const struct edition *edition); /* NULL takes the pin away */

/* backup.c */
void backup_take(struct world *world);

/* Sets etcd back to the backup, if there is one. */
void backup_restore_snapshot(struct world *world);

/* Loses the Stack and its state, and has a tool create each object of the backup again, in any
 * order, while the operator runs. */
void backup_restore_piecemeal(struct world *world);

/* faults.c */
enum fault faults_choose(struct world *world, enum stage stage, const char *method,
                         const char *path);
void faults_make_last(struct world *world, enum stage stage, int64_t duration_ms);
void faults_stop(struct world *world);

/* watch.c */
int64_t watches_deliver(struct world *world); /* returns when they next have something to do */
bool watches_have_shown_stack(const struct world *world);
void watches_silence(struct world *world, unsigned percent, int64_t duration_ms);
void watches_expire(struct world *world, unsigned percent, unsigned within_ms);

/* connection.c */
void connection_note_restore(struct world *world);

/* process.c */
void process_restart(struct world *world);
void process_stop(struct world *world);
void process_run_for(struct world *world, int64_t duration_ms);

/* events.c */
void events_begin(struct world *world);
void events_add_one(struct world *world);

/* Between two requests of a pass. The second is about `name`, or that is NAME_NONE. */
void events_interject(struct world *world, enum name name);

/* Stops every fault, and undoes what others did that the Stack has no right to undo. */
void events_calm_down(struct world *world);

/* Takes every flaw out of the desired payload. */
void events_correct_payload(struct world *world);

/* Asks for several changes with no flaw, and for a new generation of the Stack. */
void events_update_payload(struct world *world);

/* Asks for several changes, and last for a Job that passes preflight and then fails. */
void events_break_payload(struct world *world);

void events_delete_object(struct world *world, enum name name);
void events_delete_stack(struct world *world);

/* Each check notes what it finds wrong in `violation`. */
void require(struct world *world, bool holds, enum name name, const char *complaint);
bool wants(const struct edition *edition, enum name name);
bool newest_is(const struct world *world, enum history_state state);

/* writes.c: after a request that the server has carried out. `before` are the objects as they were.
 */
void check_request(struct world *world, const struct api_request *request,
                   const struct object *before);

void check_stored_revisions(struct world *world);

/* properties.c */
void check_written_status(struct world *world);
void check_pace_of_passes(struct world *world);
void check_pace_of_requests(struct world *world);
void check_converged(struct world *world);
void check_rolled_back(struct world *world);
void check_deleted(struct world *world);
void check_quiet(struct world *world);
void check_at_rest(struct world *world);
void check_reported(struct world *world);
void check_cluster_is_at(struct world *world, const struct edition *edition);
