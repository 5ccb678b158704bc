#include "evenkeel/runtime/pool.h"

#include "evenkeel/base/lock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/thread.h"

#include <pthread.h>

struct task {
    struct pool *pool;
    char *tenant;
    void (*run)(void *context);
    void *context;
};

struct pool {
    struct lock lock;
    pthread_cond_t thread_ended;
    struct fair_queue tasks;
    unsigned threads;

    /* Each thread that ends joins the one that ended before it, and pool_free() joins the last. */
    pthread_t last_ended;
    bool any_ended;
};

static void *work(void *first_task);

struct pool *pool_new_with_limits(struct fair_limits limits)
{
    struct pool *pool = xcalloc(1, sizeof *pool);

    pool->tasks.limits = limits;
    lock_init(&pool->lock, LOCK_POOL);
    pthread_cond_init(&pool->thread_ended, NULL);
    return pool;
}

struct pool *pool_new(unsigned threads)
{
    size_t for_idle_tenant = threads + threads / 2;

    return pool_new_with_limits(
        (struct fair_limits){threads, for_idle_tenant, for_idle_tenant + threads});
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
    fair_queue_done(&pool->tasks);
    pthread_cond_destroy(&pool->thread_ended);
    lock_done(&pool->lock);
    free(pool);
}

static void start_threads(struct pool *pool)
{
    for (struct task *task; (task = fair_queue_take(&pool->tasks));) {
        pool->threads++;
        thread_start(work, task);
    }
}

static void end_thread(struct pool *pool)
{
    if (pool->any_ended)
        pthread_join(pool->last_ended, NULL);
    pool->last_ended = pthread_self();
    pool->any_ended = true;
    pool->threads--;
    pthread_cond_signal(&pool->thread_ended);
}

/* Frees a task that has run, and returns the thread's next one. With NULL, the thread must end. */
static struct task *finish_task(struct task *task)
{
    struct pool *pool = task->pool;
    LOCK(&pool->lock);

    fair_queue_finish(&pool->tasks, task->tenant, false);
    free(task->tenant);
    free(task);

    struct task *next = fair_queue_take(&pool->tasks);
    if (next)
        start_threads(pool); /* the tenant that is now idle may have a claim to a further slot */
    else
        end_thread(pool);
    return next;
}

static void *work(void *first_task)
{
    for (struct task *task = first_task; task; task = finish_task(task)) {
        thread_set_tenant(task->tenant);
        task->run(task->context);
        thread_set_tenant(NULL);
    }
    return NULL;
}

void pool_submit(struct pool *pool, void (*run)(void *context), void *context)
{
    LOCK(&pool->lock);
    struct task *task = xmalloc(sizeof *task);

    *task = (struct task){pool, text_copy(thread_tenant()), run, context};
    fair_queue_add(&pool->tasks, task->tenant, task);
    start_threads(pool);
}
