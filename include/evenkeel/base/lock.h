/* Mutexes that are held until the end of the enclosing block, and taken in one order. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* A thread may take only a lock that stands below all those that it holds. To break this rule
 * aborts the program, so that every test checks it. */
enum lock_rank {
    LOCK_PROCESS = 1,
    LOCK_METRIC_COLLECTORS,
    LOCK_STACK_SETS,
    LOCK_CLUSTERS,
    LOCK_INFORMER_POOL,
    LOCK_INFORMER, /* a managed kind's may be followed by that of the Stacks */
    LOCK_STACKS,
    LOCK_TASK_CACHE,
    LOCK_NATS,
    LOCK_CONTROLLER,
    LOCK_INBOX,
    LOCK_WORKQUEUE,
    LOCK_POOL,
    LOCK_DISCOVERY,
    LOCK_LEASE,
    LOCK_LOOP,
    LOCK_WEBSOCKETS,
    LOCK_METRICS,
};

struct lock {
    pthread_mutex_t mutex;
    enum lock_rank rank;
};

#define LOCK_INITIALIZER(rank)                                                                     \
    {                                                                                              \
        PTHREAD_MUTEX_INITIALIZER, rank                                                            \
    }

void lock_init(struct lock *lock, enum lock_rank rank);
void lock_done(struct lock *lock);

/* By the calling thread. */
bool lock_any_is_held(void);

/* For LOCK() alone. */
struct held_lock {
    struct lock *lock;
    enum lock_rank rank_before;
};

struct held_lock lock_acquire(struct lock *lock);
void lock_release(const struct held_lock *held);

#define LOCK(lock)                                                                                 \
    __attribute__((cleanup(lock_release), unused)) struct held_lock held = lock_acquire(lock)
