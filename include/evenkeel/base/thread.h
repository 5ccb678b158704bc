/* The little that is wanted around pthreads. */
#pragma once

#include <pthread.h>
#include <stdint.h>

/* Like running out of memory, running out of threads aborts. */
pthread_t thread_start(void *(*run)(void *context), void *context);

/* pthread_cond_wait(), until a time on the steady clock at the latest. */
void thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t steady_ms);
