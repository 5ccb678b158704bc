/* What a reconciler does to the object that it reconciles. */
#pragma once

#include "evenkeel/kube/events.h"
#include "evenkeel/kube/finalizer.h"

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
