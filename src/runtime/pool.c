#include "evenkeel/runtime/pool.h"

#include "evenkeel/base/list.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/thread.h"

#include <pthread.h>

struct task {
    void (*run)(void *context);
    void *context;
};

struct pool {
    unsigned most_threads;
    struct lock lock;
    pthread_cond_t thread_ended;
    struct list waiting;
    unsigned threads;

    /* Each thread that ends joins the one that ended before it, and pool_free() joins the last. */
    pthread_t last_ended;
    bool any_ended;
};

struct pool *pool_new(unsigned most_threads)
{
    struct pool *pool = xcalloc(1, sizeof *pool);

    pool->most_threads = most_threads;
    lock_init(&pool->lock, LOCK_POOL);
    pthread_cond_init(&pool->thread_ended, NULL);
    return pool;
}

static void wait_for_threads(struct pool *pool)
{
    LOCK(&pool->lock);

    while (pool->threads > 0)
        pthread_cond_wait(&pool->thread_ended, &pool->lock.mutex);
    if (pool->any_ended)
        pthread_join(pool->last_ended, NULL);
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    wait_for_threads(pool);
    list_done(&pool->waiting);
    pthread_cond_destroy(&pool->thread_ended);
    lock_done(&pool->lock);
    free(pool);
}

/* NULL means that the calling thread has signed off. */
static struct task *next_task(struct pool *pool)
{
    LOCK(&pool->lock);

    if (pool->waiting.count > 0)
        return list_remove(&pool->waiting, 0);
    if (pool->any_ended)
        pthread_join(pool->last_ended, NULL);
    pool->last_ended = pthread_self();
    pool->any_ended = true;
    pool->threads--;
    pthread_cond_signal(&pool->thread_ended);
    return NULL;
}

static void *work(void *pool)
{
    for (struct task *task; (task = next_task(pool));) {
        task->run(task->context);
        free(task);
    }
    return NULL;
}

void pool_submit(struct pool *pool, void (*run)(void *context), void *context)
{
    LOCK(&pool->lock);
    struct task *task = xmalloc(sizeof *task);

    *task = (struct task){run, context};
    list_add(&pool->waiting, task);
    if (pool->threads < pool->most_threads) {
        pool->threads++;
        thread_start(work, pool);
    }
}
