/* One StackSet as the operator holds it, and the stages of a pass. */
#pragma once

#include "evenkeel/controller/stackset/rollout.h"
#include "evenkeel/kube/informer.h"
#include "evenkeel/runtime/owned.h"

#define STACK_SET_DEFINITION "stacksets.evenkeel.dev"

struct stack_set {
    struct client client;
    struct informer *members; /* of all StackSets */
    struct event_recorder events;
    struct map writes;  /* by cluster; see members.c */
    struct map awaited; /* by cluster, the time until which its Secret may yet be restored */
    int64_t retry_ms;   /* when a refused write or a removal is due, or NEVER_MS */

    /* For one pass. */
    cJSON *document;
    struct event_subject subject;
    cJSON *secrets;
    struct list selected; /* struct member */
    struct list leaving;  /* summaries of Stacks whose clusters are not selected */
    bool has_more_to_write;
};

/* reconcile.c. `key` is "NAMESPACE/NAME". */
MUST_USE struct error *stack_set_reconcile(struct stack_set *set, const char *key,
                                           int64_t *come_back_ms, bool *gone);
void stack_set_done(struct stack_set *set);

PRINTF_LIKE(3, 4)
void stack_set_announce(struct stack_set *set, enum reason reason, const char *format, ...);

/* members.c. The first sorts the set's Stacks into `selected`, for its `secrets`, and `leaving`. */
void members_gather(struct stack_set *set);
MUST_USE struct error *members_write(struct stack_set *set);
MUST_USE struct error *members_approve(struct stack_set *set);
bool members_has_written(const struct stack_set *set, const cJSON *stack); /* since the start */

/* removal.c */
MUST_USE struct error *members_remove(struct stack_set *set);

/* status.c. With an `obstacle`, which it takes over, there is no rollout. */
MUST_USE struct error *stack_set_report(struct stack_set *set, const struct rollout *rollout);
MUST_USE struct error *stack_set_report_blocked(struct stack_set *set, struct condition obstacle,
                                                bool stalled);
void stack_set_forget_metrics(const char *namespace, const char *name);
