#include "evenkeel/base/thread.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/memory.h"
#include "evenkeel/base/text.h"

#include <assert.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

static _Thread_local struct {
    const char *tenant;
    void (*wait_handler)(void *context, enum wait_length length);
    void *wait_context;
    bool must_not_wait;
} current;

pthread_t thread_start(void *(*run)(void *context), void *context)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, run, context) != 0)
        must_allocate(NULL);
    return thread;
}

void thread_set_tenant(const char *tenant)
{
    current.tenant = tenant;
}

const char *thread_tenant(void)
{
    return current.tenant ? current.tenant : "";
}

char *tenant_namespace(const char *tenant)
{
    const char *slash = strchr(tenant, '/');

    return text_copy_n(tenant, slash ? (size_t)(slash - tenant) : 0);
}

void thread_on_wait(void (*handler)(void *context, enum wait_length length), void *context)
{
    current.wait_handler = handler;
    current.wait_context = context;
}

void thread_announce_wait(enum wait_length length)
{
    if (current.wait_handler)
        current.wait_handler(current.wait_context, length);
}

void thread_forbid_waiting(void)
{
    current.must_not_wait = true;
}

void thread_assert_may_wait(void)
{
    assert(!current.must_not_wait);
    assert(!lock_any_is_held());
}

static struct timespec time_of(int64_t steady_ms)
{
    return (struct timespec){steady_ms / SECOND_MS, steady_ms % SECOND_MS * 1000000};
}

bool thread_take_by(sem_t *semaphore, int64_t steady_ms)
{
    struct timespec until = time_of(steady_ms);

    if (sem_clockwait(semaphore, CLOCK_MONOTONIC, &until) != 0)
        return false;
#ifdef __SANITIZE_THREAD__
    __tsan_acquire(semaphore); /* ThreadSanitizer does not know sem_clockwait() */
#endif
    return true;
}

void thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t steady_ms)
{
    struct timespec until = time_of(steady_ms);

    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
}
