/* Threads for work that may hang, so that it holds no worker. They start on demand, end when there
 * is nothing left to do, and are shared fairly between tenants. Thread-safe. */
#pragma once

#include "evenkeel/runtime/fair_queue.h"

struct pool;

/* Any tenant may use `threads`. Half as many again are kept for tenants that have none, and another
 * `threads` for namespaces that have none. */
struct pool *pool_new(unsigned threads);
struct pool *pool_new_with_limits(struct fair_limits limits);

/* Waits until everything that was submitted has run. */
void pool_free(struct pool *pool);

/* The task belongs to the calling thread's tenant, and runs as that tenant. The tasks of one tenant
 * start in the order given. */
void pool_submit(struct pool *pool, void (*run)(void *context), void *context);
