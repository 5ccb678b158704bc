/* The stages of a pass, in the order of the table in pass.c, and what each does for the others. */
#pragma once

#include "stack.h"

enum stage_outcome {
    STAGE_DONE,
    STAGE_DEGRADED, /* it has failed, and the later stages go on without it */
    STAGE_WAITING,  /* the later stages cannot run yet, and nothing has failed */
    STAGE_ABORT,    /* it has failed, and the later stages cannot run */
};

/* It owns its error and its message. */
struct stage_result {
    enum stage_outcome outcome;
    int64_t wake_ms;          /* when the stage needs another pass, or NEVER_MS */
    struct error *error;      /* if it has failed */
    struct obstacle obstacle; /* what Ready is to say if the pass ends here; it may be none */
};

/* What the stages of one pass hand on to each other. */
struct pass {
    cJSON *document;           /* the whole Stack, if this pass has read it */
    struct error *input_error; /* why its sources cannot be resolved now */
    struct plan plan;
    bool is_planned; /* `plan` is about the model's ledger, which is stored */
    bool is_first;   /* it is this process's first plan for the Stack */
    bool is_gone;
    bool starts_over; /* nothing in memory can be trusted any more */
};

/* stage.c. Each takes over its error or message. Those with an error give "done" for no error. */
struct stage_result stage_done(int64_t wake_ms);
struct stage_result stage_waiting(enum reason reason, char *message, int64_t wake_ms);
struct stage_result stage_degraded(struct error *error, int64_t wake_ms);
struct stage_result stage_abort(struct error *error);

/* An abort that Ready names at once, unless the API server is at fault. */
struct stage_result stage_blocked(enum reason reason, struct error *error);

/* Returns when to try again. */
int64_t stage_retry_note_failure(struct stage_retry *retry, int64_t now_ms, int64_t longest_ms);

/* input.c. The last asks the server whether the Stack is still the one that was read. */
struct stage_result stage_read_stack(struct stack *stack, struct pass *pass);
void stack_note_changed(struct stack *stack);
MUST_USE struct error *stack_confirm_spec(struct stack *stack, bool *is_confirmed);

/* finalizer.c */
struct stage_result stage_read_deletion_context(struct stack *stack, struct pass *pass);
struct stage_result stage_add_finalizer(struct stack *stack, struct pass *pass);
struct stage_result stage_finalize_if_empty(struct stack *stack, struct pass *pass);
struct stage_result stack_finalize(struct stack *stack);

/* load.c */
struct stage_result stage_check_for_restore(struct stack *stack, struct pass *pass);
struct stage_result stage_load_ledger(struct stack *stack, struct pass *pass);
struct stage_result stage_load_revisions(struct stack *stack, struct pass *pass);
struct stage_result stage_await_state(struct stack *stack, struct pass *pass);
void stack_note_state_news(struct stack *stack, const struct mail *mail);
void stack_note_superseded(struct stack *stack);
void stack_stop_awaiting_state(struct stack *stack);

/* target.c. The last needs a cluster. */
struct stage_result stage_connect_to_target(struct stack *stack, struct pass *pass);
struct stage_result stage_reach_target(struct stack *stack, struct pass *pass);
struct target stack_target(const struct stack *stack);

/* resolve.c. `has_changed` is false for a task's end, which says nothing new about the inputs. */
struct stage_result stage_resolve(struct stack *stack, struct pass *pass);
void stack_resolve_again(struct stack *stack, bool has_changed);
bool stack_is_due_to_resolve(const struct stack *stack);
struct source_reader stack_source_reader(struct stack *stack);

/* observe.c. The second is false for an object that the Stack does not know. */
struct stage_result stage_observe(struct stack *stack, struct pass *pass);
bool stack_observe_again(struct stack *stack, const char *key);
void stack_stop_observing(struct stack *stack);
const struct resource *watched_resource(const struct tracked *object);
struct informer *watching_informer(const struct tracked *object);

/* For when the server has no such path as discovery gave for the object's kind. */
void stack_doubt_discovery(const struct tracked *object);

/* decide.c */
struct stage_result stage_decide(struct stack *stack, struct pass *pass);
void stack_take_results(struct stack *stack, struct mail *mail);

/* commit.c. The last is for when something has changed that may let a refused write through. */
struct stage_result stage_commit(struct stack *stack, struct pass *pass);
struct stage_result stage_audit(struct stack *stack, struct pass *pass);
void stack_store_again(struct stack *stack);

/* checks.c */
struct stage_result stage_start_checks(struct stack *stack, struct pass *pass);

/* execute.c */
struct stage_result stage_execute(struct stack *stack, struct pass *pass);

/* focus.c. stack_plan_in_focus() is false if the pass has to be a full one. That starts with
 * stack_end_focus(), and may end with stack_allow_focus(). */
void stack_add_to_focus(struct stack *stack, const struct mail *mail);
bool stack_plan_in_focus(struct stack *stack, struct pass *pass);
void stack_end_focus(struct stack *stack);
void stack_allow_focus(struct stack *stack, const struct plan *plan, int64_t until_ms);

/* report.c. `ending` is the result of the last stage that ran. */
struct stage_result stage_report(struct stack *stack, const struct pass *pass,
                                 const struct stage_result *ending);
void stack_send_events(struct stack *stack);
void stack_note_status(struct stack *stack, const cJSON *status);
void stack_pack_status(struct stack *stack);
void stack_unpack_status(struct stack *stack);

/* metrics.c. The last takes NULL. */
void stack_metrics_count_event(const struct stack_spec *spec, const struct event *event);
void stack_metrics_set_status(const struct stack_spec *spec, const cJSON *status);
void stack_metrics_remove(const struct stack_spec *spec);
