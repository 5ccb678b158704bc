/* Kubernetes Events about one object. Identical ones count up. Each reason has a burst of 25 and
 * then one every five minutes, so that a storm of repairs cannot hide a rollback.
 * For one thread at a time. */
#pragma once

#include "evenkeel/base/map.h"
#include "evenkeel/kube/client.h"
#include "evenkeel/kube/resource.h"

enum event_type {
    EVENT_NORMAL,
    EVENT_WARNING,
};

struct event_subject {
    const struct resource *resource;
    const char *namespace;
    const char *name;
    const char *uid;
};

/* A zeroed one is ready for use. */
struct event_recorder {
    struct map allowances; /* by reason */
    struct map series;     /* by reason and message, oldest first */
};

/* Does not wait for the server: an Event is not worth holding up a repair. */
void event_record(struct event_recorder *recorder, struct client client,
                  struct event_subject subject, enum event_type type, const char *reason,
                  const char *message);

void event_recorder_done(struct event_recorder *recorder);
