/* One Stack as the operator holds it from pass to pass. Only the worker that has the Stack's key
 * touches it. Each part is written by the file that its comment names, and a zeroed one is that of
 * a Stack that has had no pass yet. */
#pragma once

#include "evenkeel/kube/cluster.h"
#include "evenkeel/plan/plan.h"
#include "evenkeel/runtime/owned.h"
#include "evenkeel/runtime/pool.h"
#include "evenkeel/source/resolve.h"
#include "evenkeel/state/store.h"
#include "inbox.h"

/* Shared by all Stacks. */
struct services {
    struct client client; /* as the operator */
    struct clusters *clusters;
    struct inbox *inbox;
    struct pool *exec_checks; /* apart, since it is these that hang */
    struct pool *object_checks;
    struct task_cache *tasks;
};

/* When a stage that keeps failing is tried again. A zeroed one has not failed. */
struct stage_retry {
    unsigned failures;
    int64_t due_ms;
};

/* input.c */
struct input_state {
    bool is_current; /* nothing says that the Stack has changed since it was read */
    int64_t interval_began_ms;
};

/* load.c */
struct load_state {
    unsigned restores; /* of the operator's own cluster, when this Stack was first seen */
    bool needs_verifying;
    bool has_sought_ledger;
    const char *sign_of_past; /* why a missing ledger is awaited, or NULL */
    int64_t awaited_until_ms;
    int64_t listing_since_ms;
    bool has_stopped_waiting;
};

/* target.c */
struct target_state {
    struct cluster *cluster; /* NULL because of `kubeconfig_error` */
    struct error *kubeconfig_error;
    int64_t generation; /* of the Stack, when the cluster was looked up */
    unsigned restores;  /* of that cluster */
};

/* resolve.c */
struct sources_state {
    struct resolver resolver;
    bool is_current;   /* nothing calls for resolving again before `due_ms` */
    bool is_unchanged; /* no watch has shown a change since the desired revision was set */
    int64_t due_ms;
    struct stage_retry retry;
};

/* observe.c */
struct observe_state {
    struct map watches; /* by "GROUP/Kind" or "GROUP/Kind/NAMESPACE" */
    unsigned sweep;     /* counts the times that all objects were observed */
    int64_t rebind_ms;  /* when to ask again for a kind that cannot be watched */
};

/* decide.c */
struct decide_state {
    bool has_run;
    bool has_started_over; /* from what is stored, as after a restore */
    bool is_verifying;     /* the last full pass applied objects as a routine */
    int64_t outage_ms;     /* the last one that has been allowed for */
};

/* commit.c */
struct commit_state {
    unsigned failures;
    int64_t room_due_ms; /* until then, a quota may still count a revision that has been deleted */
    struct stage_retry audit;
};

/* focus.c */
struct focus_state {
    struct map keys;  /* of the objects that have changed since the last full pass */
    int64_t until_ms; /* when the next one is due */
    bool has_worked;
};

/* report.c */
struct report_state {
    struct event_recorder events;
    cJSON *status;     /* as last read or written */
    char *status_text; /* in its place between passes, at a sixth of the size */
    int64_t due_ms;    /* of a status that has been put off, or 0 */
    bool waits_for_listing;
    int64_t aborted_since_ms; /* 0 unless the last pass was aborted */
};

struct stack {
    const struct services *services;
    char *owner;    /* "NAMESPACE/NAME" */
    cJSON *version; /* see owned_remember() */
    struct model model;
    struct store store;

    struct input_state input;
    struct load_state load;
    struct target_state target;
    struct sources_state sources;
    struct observe_state observe;
    struct decide_state decide;
    struct commit_state commit;
    struct focus_state focus;
    struct report_state report;
};

struct stack *stack_new(const struct services *services, const char *owner);
void stack_free(struct stack *stack);

/* After any but the first, the `struct stack` is to be freed. */
enum pass_ending {
    PASS_GOES_ON,
    PASS_STARTS_OVER,
    PASS_STACK_IS_GONE
};

/* pass.c: one pass. */
MUST_USE struct error *stack_reconcile(struct stack *stack, int64_t *come_back_ms,
                                       enum pass_ending *ending);

struct event_subject stack_subject(const struct stack *stack);
char *stack_path(const struct stack *stack);
void stack_read_clocks(struct stack *stack);
