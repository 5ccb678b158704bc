/* Runs tasks in the background, and keeps each result for as long as a subscriber has use for it.
 * Those who ask under one key share one task. A task that has no subscriber left is cancelled, and
 * nobody is told of that as a failure. Tasks count against the share of the tenant of the thread
 * that orders or waits for them. Thread-safe. */
#pragma once

#include "evenkeel/task/message.h"
#include "evenkeel/task/nats.h"

struct task_cache;

/* Tasks run in children or, with `nats`, in its workers. `wake` tells a subscriber that what it
 * waits for has come. */
struct task_cache *task_cache_new(struct nats *nats,
                                  void (*wake)(void *context, const char *subscriber),
                                  void *context);

/* Cancels the tasks under way. */
void task_cache_free(struct task_cache *cache);

struct task_claim {
    const char *key;
    const char *subscriber;
    int64_t not_before_ms; /* a task that began earlier is too old */
};

/* Subscribes, and hands over the result or the error of a task that is recent enough. With neither,
 * the subscriber will be woken; if `due` is set, it has to order the task first. */
MUST_USE struct error *task_cache_collect(struct task_cache *cache, struct task_claim claim,
                                          struct task_message **result, bool *due);

/* A fetch is told what is known already, so that it can answer "unchanged". Takes over `head`. */
void task_cache_order_fetch(struct task_cache *cache, const char *key, cJSON *head);

/* Takes over `task`. */
void task_cache_order_render(struct task_cache *cache, const char *key, struct task_message *task);

/* Has the next fetch download again, whatever the server's ETag says. */
void task_cache_distrust(struct task_cache *cache, const char *key);

void task_cache_unsubscribe(struct task_cache *cache, const char *key, const char *subscriber);
