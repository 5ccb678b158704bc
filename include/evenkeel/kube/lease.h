/* Leader election on a Lease, with client-go's rules. It has a thread and a connection of its own,
 * so that no amount of work can keep it from renewing. */
#pragma once

#include "evenkeel/kube/transport.h"

enum lease_state {
    LEASE_UNKNOWN, /* it has not been read yet */
    LEASE_STANDING_BY,
    LEASE_LEADING,
    LEASE_LOST, /* for good: whatever was cached as the leader may be stale by now */
};

/* These run on the lease's thread. */
struct lease_handler {
    /* Writing is safe until that time on the steady clock, which is well before the Lease ends. */
    void (*renewed)(void *context, int64_t safe_until_ms);
    void (*changed)(void *context);
    void (*restored)(void *context); /* the Lease has gone back to an older version */
    void *context;
};

struct lease;

/* Takes over `transport`. */
struct lease *lease_start(struct transport *transport, const char *namespace, const char *name,
                          struct lease_handler handler);

enum lease_state lease_state(const struct lease *lease);

/* Gives the Lease up if it is held, so call it only once nothing is written any more. */
void lease_stop(struct lease *lease);
DEFINE_OWNED(struct lease, lease_stop)
