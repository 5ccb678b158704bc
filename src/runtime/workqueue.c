#include "evenkeel/runtime/workqueue.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/map.h"
#include "evenkeel/base/text.h"
#include "evenkeel/runtime/schedule.h"

#include <time.h>

struct workqueue {
    int64_t (*now_ms)(void);
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct map waiting; /* in the order of arrival */
    struct map working;
    struct map again; /* added while being worked on */
    struct schedule delayed;
    bool shut_down;
};

struct workqueue *workqueue_new(int64_t (*now_ms)(void))
{
    struct workqueue *queue = xcalloc(1, sizeof *queue);

    queue->now_ms = now_ms;
    pthread_mutex_init(&queue->mutex, NULL);
    pthread_cond_init(&queue->changed, NULL);
    return queue;
}

void workqueue_free(struct workqueue *queue)
{
    if (!queue)
        return;
    map_done(&queue->waiting);
    map_done(&queue->working);
    map_done(&queue->again);
    schedule_done(&queue->delayed);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->mutex);
    free(queue);
}

static void add(struct workqueue *queue, const char *key)
{
    if (map_has(&queue->working, key)) {
        map_slot(&queue->again, key);
    } else if (!map_has(&queue->waiting, key)) {
        map_slot(&queue->waiting, key);
        pthread_cond_signal(&queue->changed);
    }
}

static void add_those_due(struct workqueue *queue)
{
    while (schedule_next_ms(&queue->delayed) <= queue->now_ms()) {
        OWNED(free) char *key = schedule_pop(&queue->delayed);

        add(queue, key);
    }
}

static void wait_for_change(struct workqueue *queue)
{
    int64_t wait_ms = schedule_next_ms(&queue->delayed) - queue->now_ms();
    int64_t until_ms = clock_steady_ms() + MIN(wait_ms, HOUR_MS);
    struct timespec until = {until_ms / SECOND_MS, until_ms % SECOND_MS * 1000000};

    pthread_cond_clockwait(&queue->changed, &queue->mutex, CLOCK_MONOTONIC, &until);
}

void workqueue_add(struct workqueue *queue, const char *key)
{
    LOCK(&queue->mutex);

    add(queue, key);
}

void workqueue_add_after(struct workqueue *queue, const char *key, int64_t delay_ms)
{
    LOCK(&queue->mutex);
    int64_t due_ms = queue->now_ms() + delay_ms;

    if (delay_ms <= 0) {
        add(queue, key);
        return;
    }
    if (due_ms < schedule_next_ms(&queue->delayed))
        pthread_cond_broadcast(&queue->changed);
    schedule_add(&queue->delayed, key, due_ms);
}

const char *workqueue_take(struct workqueue *queue)
{
    LOCK(&queue->mutex);

    for (; !queue->shut_down; wait_for_change(queue)) {
        add_those_due(queue);
        if (queue->waiting.slots) {
            const char *key = map_slot(&queue->working, queue->waiting.slots->key)->key;

            map_remove(&queue->waiting, key);
            return key;
        }
    }
    return NULL;
}

void workqueue_finish(struct workqueue *queue, const char *key)
{
    LOCK(&queue->mutex);
    OWNED(free) char *copy = text_copy(key);

    map_remove(&queue->working, copy);
    if (map_has(&queue->again, copy)) {
        map_remove(&queue->again, copy);
        add(queue, copy);
    }
}

size_t workqueue_depth(struct workqueue *queue)
{
    LOCK(&queue->mutex);

    add_those_due(queue);
    return map_count(&queue->waiting);
}

void workqueue_shut_down(struct workqueue *queue)
{
    LOCK(&queue->mutex);

    queue->shut_down = true;
    pthread_cond_broadcast(&queue->changed);
}
