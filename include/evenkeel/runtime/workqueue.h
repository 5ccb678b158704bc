/* A queue of keys with client-go's rules. A key waits in it once, however often it is added. It is
 * never with two workers: one that is added while it is being worked on goes round again. Of two
 * delays for a key, the earlier wins. Keys are "namespace/name", and namespaces take turns.
 * Thread-safe. */
#pragma once

#include "evenkeel/runtime/fair_queue.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct workqueue;

/* `name` labels its metrics and logs, and must outlive it. `now_ms` is the steady clock, or a
 * test's. */
struct workqueue *workqueue_new(const char *name, int64_t (*now_ms)(void));
void workqueue_free(struct workqueue *queue);

const char *workqueue_name(const struct workqueue *queue);

/* How many keys may be lent at once. Urgent keys are counted apart, under the same limits. A new
 * queue has no limit. */
void workqueue_set_limits(struct workqueue *queue, struct fair_limits limits);

void workqueue_add(struct workqueue *queue, const char *key);

/* It goes before all keys that are not urgent. */
void workqueue_add_urgent(struct workqueue *queue, const char *key);

void workqueue_add_after(struct workqueue *queue, const char *key, int64_t delay_ms);

/* Waits for a key, and lends it until workqueue_finish(). NULL once the queue is shut down. */
const char *workqueue_take(struct workqueue *queue);
const char *workqueue_take_urgent(struct workqueue *queue);
void workqueue_finish(struct workqueue *queue, const char *key);

/* The key stays lent, but counts against the larger limit on stalled keys from now on. */
void workqueue_note_stalled(struct workqueue *queue, const char *key);

/* How many keys are due and wait to be taken. */
size_t workqueue_depth(struct workqueue *queue);

void workqueue_shut_down(struct workqueue *queue);
