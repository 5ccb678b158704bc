/* Threads for work that may hang, so that it holds no worker. They start on demand and end when
 * there is nothing left to do. Thread-safe. */
#pragma once

struct pool;

struct pool *pool_new(unsigned most_threads);

/* Waits until everything that was submitted has run. */
void pool_free(struct pool *pool);

/* Tasks start in the order given. */
void pool_submit(struct pool *pool, void (*run)(void *context), void *context);
