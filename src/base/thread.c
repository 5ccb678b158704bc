#include "evenkeel/base/thread.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/memory.h"

#include <pthread.h>
#include <time.h>

pthread_t thread_start(void *(*run)(void *context), void *context)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, run, context) != 0)
        must_allocate(NULL);
    return thread;
}

static _Thread_local void (*long_wait_handler)(void *context);
static _Thread_local void *long_wait_context;

void thread_on_long_wait(void (*handler)(void *context), void *context)
{
    long_wait_handler = handler;
    long_wait_context = context;
}

void thread_announce_long_wait(void)
{
    if (long_wait_handler)
        long_wait_handler(long_wait_context);
}

static struct timespec time_of(int64_t steady_ms)
{
    return (struct timespec){steady_ms / SECOND_MS, steady_ms % SECOND_MS * 1000000};
}

bool thread_take_by(sem_t *semaphore, int64_t steady_ms)
{
    struct timespec until = time_of(steady_ms);

    return sem_clockwait(semaphore, CLOCK_MONOTONIC, &until) == 0;
}

void thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t steady_ms)
{
    struct timespec until = time_of(steady_ms);

    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
}
