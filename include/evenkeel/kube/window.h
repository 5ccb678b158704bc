/* How many requests the batches to one API server may have in flight, shared first between
 * namespaces and then between the batches of each.
 *
 * A namespace starts with a narrow window, which widens with each round of answers, and a 429
 * halves it. The namespaces whose answers are slow divide a small allowance among them, and take
 * nothing from the share of the others. A zeroed one is ready for use. For the I/O thread, unless
 * noted. */
#pragma once

#include "evenkeel/base/map.h"

#include <stdint.h>

struct window {
    struct map shares;       /* by namespace */
    _Atomic int64_t read_ms; /* how long the server has lately taken to answer a read, or 0 */
};

/* One namespace's part of the window. */
struct window_share;

/* Lives inside its owner, who sets `unsent`, keeps `next_route` current, and zeroes the rest.
 * Requests have the same route if they are likely to meet the same admission webhooks. */
struct window_batch {
    size_t unsent;
    uint64_t next_route;
    size_t in_flight;
    struct window_share *share;
    struct window_batch *prev, *next;
};

/* The place in the window of one request, from its sending to its end. */
struct window_place {
    struct window_batch *batch;
    uint64_t route;
    int64_t sent_ms;
    bool is_untried;
    bool in_round;
    struct window_place *prev, *next;
};

void window_done(struct window *window);

/* A batch leaves once it has nothing in flight. Its share stays valid until the next one joins. */
void window_join(struct window *window, struct window_batch *batch, const char *tenant,
                 int64_t now_ms);
void window_leave(struct window_batch *batch, int64_t now_ms);

/* A place for the next request of one of the share's batches, or NULL if they have to wait. Call it
 * until it returns NULL whenever a batch has joined or a request has ended. */
struct window_place *window_admit(struct window_share *share, int64_t now_ms);

/* Frees the place of a request that has ended. */
void window_release(struct window_place *place, bool was_successful_read, int64_t now_ms);

/* The server has answered 429. The request keeps its place, since it may be sent again. */
void window_throttle(const struct window_place *place, int64_t now_ms);

/* From any thread: an answer that takes this long is slow, even for this server as it is now. */
int64_t window_slow_ms(const struct window *window);
