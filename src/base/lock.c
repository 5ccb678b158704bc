#include "evenkeel/base/lock.h"

#include <assert.h>

static _Thread_local enum lock_rank innermost_rank;

void lock_init(struct lock *lock, enum lock_rank rank)
{
    pthread_mutex_init(&lock->mutex, NULL);
    lock->rank = rank;
}

void lock_done(struct lock *lock)
{
    pthread_mutex_destroy(&lock->mutex);
}

bool lock_any_is_held(void)
{
    return innermost_rank != 0;
}

struct held_lock lock_acquire(struct lock *lock)
{
    struct held_lock held = {lock, innermost_rank};

    assert(lock->rank > innermost_rank ||
           (lock->rank == LOCK_INFORMER && innermost_rank == LOCK_INFORMER));
    pthread_mutex_lock(&lock->mutex);
    innermost_rank = lock->rank;
    return held;
}

void lock_release(const struct held_lock *held)
{
    innermost_rank = held->rank_before;
    pthread_mutex_unlock(&held->lock->mutex);
}
