/* Items that wait for one of a limited number of slots, which are shared fairly between tenants. A
 * tenant is a Stack or a StackSet, named "namespace/name". The next item comes from the namespace
 * that holds the fewest slots, and there from the tenant that holds the fewest. Equals take turns.
 * A zeroed one is empty, and ready for use once it has its limits. Not thread-safe. */
#pragma once

#include "evenkeel/base/map.h"

#include <stdint.h>

/* Work that has a slot cannot be made to give it back. So some slots are kept for those who have
 * none. Each number is a total, and at least as large as the one before it. */
struct fair_limits {
    size_t for_anyone;
    size_t for_idle_tenant;    /* one that holds no slot may start below this */
    size_t for_idle_namespace; /* one in a namespace that holds no slot may start below this */
};

#define FAIR_NO_LIMITS ((struct fair_limits){SIZE_MAX, SIZE_MAX, SIZE_MAX})

/* How many items may be stalled. One namespace alone can reach a quarter of this. */
#define FAIR_QUEUE_STALLED_LIMIT 256

struct fair_queue {
    struct fair_limits limits;
    struct map namespaces; /* in the order of their turns */
    size_t running;
    size_t stalled;
};

/* The items stay the caller's, and must not be NULL. */
void fair_queue_add(struct fair_queue *queue, const char *tenant, void *item);

/* Takes back the tenant's first waiting item. There must be one. */
void fair_queue_withdraw(struct fair_queue *queue, const char *tenant);

/* The next item, which holds a slot until it finishes or stalls. NULL if none may start now. */
void *fair_queue_take(struct fair_queue *queue);
bool fair_queue_can_take(const struct fair_queue *queue);

/* Frees the slot of an item that goes on waiting for something else. A namespace with too many such
 * items starts no more. False if the limit is reached, and the item keeps its slot. */
bool fair_queue_stall(struct fair_queue *queue, const char *tenant);

void fair_queue_finish(struct fair_queue *queue, const char *tenant, bool was_stalled);

void fair_queue_done(struct fair_queue *queue);
