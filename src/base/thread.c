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

void thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t steady_ms)
{
    struct timespec until = {steady_ms / SECOND_MS, steady_ms % SECOND_MS * 1000000};

    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
}
