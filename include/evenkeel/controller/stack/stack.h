/* One Stack as the operator holds it, and the stages of a pass. Only the worker that has the
 * Stack's key touches it. */
#pragma once

#include "evenkeel/controller/stack/inbox.h"
#include "evenkeel/kube/cluster.h"
#include "evenkeel/kube/discovery.h"
#include "evenkeel/kube/informer.h"
#include "evenkeel/payload/builder.h"
#include "evenkeel/plan/plan.h"
#include "evenkeel/runtime/owned.h"
#include "evenkeel/runtime/pool.h"
#include "evenkeel/source/source.h"
#include "evenkeel/state/store.h"
#include "evenkeel/task/cache.h"

/* Shared by all Stacks. */
struct services {
    struct client client; /* as the operator */
    struct clusters *clusters;
    struct inbox *inbox;
    struct pool *exec_checks; /* apart, since it is these that hang */
    struct pool *object_checks;
    struct task_cache *tasks;
};

/* What resolving remembers from pass to pass. */
struct resolver {
    uint64_t request;      /* a hash of what the user last asked for, or 0 */
    uint64_t refresh;      /* a hash of the last refresh request */
    struct digest input;   /* that the desired revision, or the error in its way, came from */
    int64_t not_before_ms; /* a fetch that began earlier is too old */
    int64_t interval_ms;   /* the start of the last interval that has been allowed for */
    bool waiting;          /* for a job */
    unsigned failures;
    int64_t failed_ms;
    int64_t retry_ms;  /* or 0 */
    struct map orders; /* its keys in the task cache */
};

/* What focus.c remembers. */
struct focus {
    struct map keys;  /* of the objects that have changed since the last full pass */
    int64_t until_ms; /* when the next one is due */
    bool has_worked;
};

struct stack {
    const struct services *services;
    char *owner;             /* "NAMESPACE/NAME" */
    struct cluster *cluster; /* NULL because of `kubeconfig_error` */
    struct error *kubeconfig_error;
    struct model model;
    struct store store;
    struct event_recorder events;

    int64_t read_ms;     /* when to read the Stack and resolve its sources again */
    int64_t interval_ms; /* when the current interval began */
    struct resolver resolver;
    struct focus focus;

    struct map watches; /* by "GROUP/Kind" or "GROUP/Kind/NAMESPACE"; see observe.c */
    unsigned sweep;
    int64_t rebind_ms; /* when to ask again for a kind that cannot be watched */

    cJSON *status;     /* as last read or written */
    char *status_text; /* in its place between passes, at a sixth of the size */
    cJSON *version;    /* see owned_remember() */
    int64_t report_due_ms;
    bool waits_for_listing;
    bool verifying; /* the last full pass applied objects as a routine */

    int64_t outage_ms; /* the last one that has been allowed for */
    bool replaced;     /* by a new Stack of the same name */
};

struct stack *stack_new(const struct services *services, const char *owner);
void stack_free(struct stack *stack);

/* reconcile.c: one pass. `gone` says that there is no such Stack any more. */
MUST_USE struct error *stack_reconcile(struct stack *stack, int64_t *come_back_ms, bool *gone);

/* resolve.c: sets the model's desired revision, or what is in its way, from the whole Stack. */
MUST_USE struct error *stack_resolve(struct stack *stack, cJSON *document);

/* orders.c. The first two set the source's `download` and `rendered`, or leave them NULL until the
 * Stack is woken. The third lets go of all that has not been asked for since its last call. */
MUST_USE struct error *stack_fetch(struct stack *stack, struct source *source);
MUST_USE struct error *stack_render(struct stack *stack, struct source *source);
void stack_drop_unused_orders(struct stack *stack);
MUST_USE struct error *stack_render_task(struct stack *stack, const struct source *source,
                                         struct task_message **job);
struct digest source_render_input(const struct source *source, const struct stack_spec *spec);
const char *source_release_name(const struct source *source, const struct stack_spec *spec);

/* assemble.c */
MUST_USE struct error *stack_assemble(struct stack *stack, struct builder *builder,
                                      const struct list *sources);

/* observe.c: gives every object of the model its kind and its live state. */
void stack_observe(struct stack *stack);
bool stack_observe_again(struct stack *stack, const char *key); /* false if it is a stranger */
void stack_stop_observing(struct stack *stack);
const struct resource *watched_resource(const struct tracked *object);
struct informer *watching_informer(const struct tracked *object);

/* focus.c. stack_plan_in_focus() is false if the pass has to be a full one. That starts with
 * focus_end(), and may end with stack_allow_focus(). */
void focus_hear(struct focus *focus, const struct mail *mail);
bool stack_plan_in_focus(struct stack *stack, struct plan *plan);
void focus_end(struct focus *focus);
void stack_allow_focus(struct stack *stack, const struct plan *plan, int64_t until_ms);

/* execute.c: takes the steps as the Stack's account. The error is that the server was unreachable;
 * any other is the affair of one object. */
MUST_USE struct error *stack_execute(struct stack *stack, const struct plan *plan);

/* checks.c */
void stack_start_checks(struct stack *stack, const struct plan *plan);

/* meter.c. The last takes NULL. */
void meter_event(const struct stack_spec *spec, const struct event *event);
void meter_status(const struct stack_spec *spec, const cJSON *status);
void meter_forget(const struct stack_spec *spec);

/* report.c */
void stack_send_events(struct stack *stack);
MUST_USE struct error *stack_report(struct stack *stack, const struct plan *plan);
MUST_USE struct error *stack_report_blocked(struct stack *stack, enum reason reason,
                                            const char *message);
MUST_USE struct error *stack_report_cut_off(struct stack *stack, const struct obstacle *obstacle);

/* finalize.c */
MUST_USE struct error *stack_add_finalizer(struct stack *stack);
MUST_USE struct error *stack_read_deletion_context(struct stack *stack);
MUST_USE struct error *stack_finalize(struct stack *stack);

/* target.c. The first finds the Stack's cluster, or notes what is wrong with its kubeconfig. While
 * the second says that it is down, it sets `obstacle`. The others need a cluster. */
MUST_USE struct error *stack_connect_to_target(struct stack *stack);
enum reach stack_reach(const struct stack *stack, struct obstacle *obstacle);
struct client stack_account(const struct stack *stack);
struct discovery *stack_discovery(const struct stack *stack);

struct event_subject stack_subject(const struct stack *stack);
char *stack_path(const struct stack *stack);
void stack_read_clocks(struct stack *stack);
void stack_pack_status(struct stack *stack);
void stack_unpack_status(struct stack *stack);
