/* Workers that take keys from a queue and reconcile them. */
#pragma once

#include "evenkeel/base/error.h"
#include "evenkeel/runtime/workqueue.h"

struct controller;

/* One pass for one key. It does what can be done now and never waits for the world. It may set
 * `come_back_ms`, a time on the steady clock. An error is logged and retried with a delay.
 *
 * The key is the thread's tenant meanwhile. A pass that waits for a request gives up its worker, so
 * passes for different keys overlap even with one worker, and what they share needs a lock. */
typedef struct error *(*reconciler)(void *context, const char *key, int64_t *come_back_ms);

/* The queue stays the caller's. */
struct controller *controller_start(struct workqueue *queue, unsigned workers, reconciler reconcile,
                                    void *context);

/* Shuts the queue down, waits for the passes under way, and frees the controller. */
void controller_stop(struct controller *controller);
