#include "evenkeel/kube/window.h"

#include "evenkeel/base/memory.h"

/* Enough to keep the API server busy, and few enough to leave room on the connection. */
#define WIDEST 64

/* Whatever is in flight stands before the next repair in the server's queue. One batch may fill it,
 * since that is soon over; several at once mean that the load will last. */
#define WIDEST_SHARED 24

/* The refusals of one round come together, and count once. */
#define ROUND_MS 200

static size_t width_of(const struct window *window)
{
    return WIDEST - window->narrowed_by;
}

void window_done(struct window *window)
{
    *window = (struct window){0};
}

size_t window_share(const struct window *window)
{
    if (window->batches <= 1)
        return width_of(window);
    return MAX(width_of(window) * WIDEST_SHARED / WIDEST / window->batches, 1);
}

void window_hear(struct window *window, bool throttled, int64_t now_ms)
{
    if (throttled && now_ms - window->narrowed_ms >= ROUND_MS) {
        window->narrowed_by += width_of(window) / 2;
        window->narrowed_ms = now_ms;
        window->answers = 0;
    } else if (!throttled && window->narrowed_by > 0 && ++window->answers >= width_of(window)) {
        window->narrowed_by--;
        window->answers = 0;
    }
}
