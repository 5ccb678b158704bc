/* One simulated run: a Stack as its user edits it, a cluster, and an operator between them. All of
 * it follows from the seed. */
#pragma once

#include "cluster.h"

/* A payload that the user has asked for at some time. */
struct edition {
    struct payload payload;
    struct digest digest;
    struct buffer encoded;
    bool has_completed;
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

/* One object as the operator's watch shows it. */
struct watched {
    struct observation *cached;
    struct observation *job_ending;
    unsigned delivered_version;
    int64_t silent_until_ms;
};

/* All that a restart loses. */
struct process {
    struct model model;
    struct kind_view views[NAME_COUNT];
    struct watched watched[NAME_COUNT];
    const struct edition *resolved;
    bool spec_is_current;
    bool may_focus;
    int64_t listed_ms;
    int64_t interval_ms; /* when the current interval began */
    int64_t due_ms;
};

struct world {
    uint64_t random;
    bool tracing;
    unsigned fault_percent; /* of requests, commits and passes */
    char *violation;        /* the first property that failed */

    struct cluster cluster;
    struct process process;

    struct settings settings;
    struct list editions;
    const struct edition *desired;
    cJSON *status;
    bool finalized;

    struct buffer stored_ledger;
    struct ledger *committed; /* decoded from `stored_ledger`, and never changed */

    unsigned immediate_passes; /* in a row */

    /* Its adoption has been planned since it entered the inventory. Such an object may be given
     * back, and so may one that a repair or a replacement has put in its place. */
    bool may_be_adopted[NAME_COUNT];
};

/* world.c */
void world_init(struct world *world, uint64_t seed, bool tracing);
void world_done(struct world *world);
DEFINE_OWNED_VALUE(world_done)

unsigned world_pick(struct world *world, unsigned count);
bool world_chance(struct world *world, unsigned percent);
PRINTF_LIKE(2, 3) void world_trace(const struct world *world, const char *format, ...);

void world_desire(struct world *world, const struct payload *payload);
struct edition *world_edition(const struct world *world, const char *digest);

/* By the committed ledger; NULL if there is none. */
struct edition *world_completed(const struct world *world);

/* watch.c */
int64_t watch_deliver(struct world *world); /* returns when it next has something to deliver */
void watch_offer(struct world *world, enum name name, struct observation *seen);
void watch_observe(struct world *world);

/* driver.c */
void driver_restart(struct world *world);
void driver_note_edit(struct world *world);
void driver_run_for(struct world *world, int64_t duration_ms);
void process_done(struct process *process);

/* events.c */
void events_begin(struct world *world);
void events_add_one(struct world *world);

/* Stops every fault, and undoes what others did that the Stack has no right to undo. */
void events_calm_down(struct world *world);

/* Takes every flaw out of the desired payload. */
void events_correct_payload(struct world *world);

/* Asks for several changes, and last for a Job that passes preflight and then fails. */
void events_break_payload(struct world *world);

/* properties.c: each notes what it finds wrong in `violation`. */
void check_step(struct world *world, const struct step *step, const struct cluster *before);
void check_inventory(struct world *world);
void check_pace(struct world *world);
void check_converged(struct world *world);
void check_rolled_back(struct world *world);
void check_deleted(struct world *world);
void check_at_rest(struct world *world);
bool world_condition_is_true(const struct world *world, const char *type);
