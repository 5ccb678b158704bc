/* The little that is wanted around pthreads. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

/* Like running out of memory, running out of threads aborts. */
pthread_t thread_start(void *(*run)(void *context), void *context);

/* A thread that is about to wait for long says so, and whoever runs it may bring in another. The
 * handler is the calling thread's own. */
void thread_on_long_wait(void (*handler)(void *context), void *context);
void thread_announce_long_wait(void);

/* Whether the semaphore was taken by that time on the steady clock. */
bool thread_take_by(sem_t *semaphore, int64_t steady_ms);

/* pthread_cond_wait(), until a time on the steady clock at the latest. */
void thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t steady_ms);
