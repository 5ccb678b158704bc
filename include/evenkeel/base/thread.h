/* The little that is wanted around pthreads. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

/* Like running out of memory, running out of threads aborts. */
pthread_t thread_start(void *(*run)(void *context), void *context);

/* The tenant is the Stack or StackSet that the calling thread works for, as "namespace/name", or ""
 * for the program itself. Its requests and the tasks that it submits count against that tenant's
 * share. The text must outlive its use, and NULL clears it. */
void thread_set_tenant(const char *tenant);
const char *thread_tenant(void);

/* A copy of the part before the slash, or of "" if there is no slash. */
char *tenant_namespace(const char *tenant);

/* A thread says when it has to wait, and whoever runs it may bring in another. */
enum wait_length {
    WAIT_LONG,    /* the answers come, but they take a while */
    WAIT_STALLED, /* no answer comes, and there is no telling when one will */
};

/* The handler is the calling thread's own. */
void thread_on_wait(void (*handler)(void *context, enum wait_length length), void *context);
void thread_announce_wait(enum wait_length length);

/* For a thread that others wait for, such as an I/O thread. */
void thread_forbid_waiting(void);

/* Call this before waiting for the network or for another process. It aborts if the calling thread
 * must not wait, or holds a lock. */
void thread_assert_may_wait(void);

/* Whether the semaphore was taken by that time on the steady clock. */
bool thread_take_by(sem_t *semaphore, int64_t steady_ms);

/* pthread_cond_wait(), until a time on the steady clock at the latest. */
void thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t steady_ms);
