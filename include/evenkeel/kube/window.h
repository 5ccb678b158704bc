/* How many requests the batches to one API server may have in flight. The number halves when the
 * server throttles, and grows back slowly. A zeroed one is wide open. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct window {
    size_t batches; /* under way; kept by them */
    size_t narrowed_by;
    size_t answers; /* since it last changed */
    int64_t narrowed_ms;
};

void window_done(struct window *window);

/* For each batch. */
size_t window_share(const struct window *window);

void window_hear(struct window *window, bool throttled, int64_t now_ms);
