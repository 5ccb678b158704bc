/* What a reconciler does to the object that it reconciles. */
#pragma once

#include "evenkeel/kube/events.h"

#define FINALIZER "evenkeel.dev/cleanup"
#define ANNOTATION_RECONCILE "evenkeel.dev/reconcile"
#define ANNOTATION_REFRESH "evenkeel.dev/refresh"

bool owned_has_finalizer(const cJSON *object);

/* `known` is NULL, or holds what owned_remember() or these two have left there. */
void owned_remember(cJSON **known, const cJSON *object);

/* Not found is also for a new object of the same name. */
MUST_USE struct error *owned_set_finalizer(struct client client, struct event_subject object,
                                           bool wanted, cJSON **known);

/* Takes over `status`, and writes it unless it equals `*last`, which it then replaces. */
MUST_USE struct error *owned_write_status(struct client client, struct event_subject object,
                                          cJSON *status, cJSON **last, cJSON **known);

/* For a cluster-scoped object. One that is gone counts too. */
MUST_USE struct error *owned_is_going(struct client client, const struct resource *resource,
                                      const char *name, bool *going);

/* Logs it, and records it as an Event. `log_key` is "stack" or "stackset". */
void owned_announce(struct event_recorder *events, struct client client,
                    struct event_subject object, const char *log_key, enum event_type type,
                    const char *reason, const char *message);

/* What a condition is to say. It owns its message. */
struct statement {
    const char *status;
    const char *reason;
    char *message;
};

PRINTF_LIKE(3, 4) struct statement say(bool holds, const char *reason, const char *format, ...);

/* The `metav1.Condition`s of a status that is being built. */
struct conditions {
    cJSON *array;
    const cJSON *previous; /* the status before, for the times of transition; may be NULL */
    int64_t generation;
    int64_t wall_ms;
};

/* Takes over the statement's message. */
void conditions_add(const struct conditions *conditions, const char *type,
                    struct statement statement);

/* NULL if the status has none of that type. */
const cJSON *conditions_find(const cJSON *status, const char *type);
bool conditions_hold(const cJSON *status, const char *type);
