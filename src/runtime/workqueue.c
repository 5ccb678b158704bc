#include "evenkeel/runtime/workqueue.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/map.h"
#include "evenkeel/base/metrics.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/thread.h"
#include "evenkeel/runtime/schedule.h"

#include <time.h>

#define OF_QUEUE(queue) LABELS("controller", (queue)->name, "name", (queue)->name)

/* client-go's names, so that dashboards for other controllers work. */
static const struct metric adds = {"workqueue_adds_total", METRIC_COUNTER,
                                   "Keys that were queued."};
static const struct metric depth = {"workqueue_depth", METRIC_GAUGE,
                                    "Keys that wait for a worker."};
static const struct metric queue_time = {"workqueue_queue_duration_seconds", METRIC_HISTOGRAM,
                                         "How long keys waited for a worker."};
static const struct metric work_time = {"workqueue_work_duration_seconds", METRIC_HISTOGRAM,
                                        "How long keys were with a worker."};
static const struct metric unfinished = {"workqueue_unfinished_work_seconds", METRIC_GAUGE,
                                         "How long the passes under way have taken, together."};
static const struct metric longest = {"workqueue_longest_running_processor_seconds", METRIC_GAUGE,
                                      "How long the oldest pass under way has taken."};

struct workqueue {
    const char *name;
    int64_t (*now_ms)(void);
    struct lock lock;
    pthread_cond_t changed;
    struct map waiting; /* in the order of arrival, to the time of it */
    struct map working; /* to the time at which it was taken */
    struct map again;   /* added while being worked on */
    struct map urgent;  /* those of `waiting` and `again` that are */
    pthread_cond_t urged;
    struct schedule delayed;
    bool shut_down;
};

static void collect(void *context)
{
    struct workqueue *queue = context;
    LOCK(&queue->lock);
    double total = 0;
    double most = 0;

    MAP_FOREACH (slot, &queue->working) {
        double seconds = (double)(queue->now_ms() - *(const int64_t *)slot->value) / SECOND_MS;

        total += seconds;
        most = MAX(most, seconds);
    }
    metric_set(&depth, OF_QUEUE(queue), (double)map_count(&queue->waiting));
    metric_set(&unfinished, OF_QUEUE(queue), total);
    metric_set(&longest, OF_QUEUE(queue), most);
}

struct workqueue *workqueue_new(const char *name, int64_t (*now_ms)(void))
{
    struct workqueue *queue = xcalloc(1, sizeof *queue);

    queue->name = name;
    queue->now_ms = now_ms;
    lock_init(&queue->lock, LOCK_WORKQUEUE);
    pthread_cond_init(&queue->changed, NULL);
    pthread_cond_init(&queue->urged, NULL);
    metrics_add_collector(collect, queue);
    return queue;
}

void workqueue_free(struct workqueue *queue)
{
    if (!queue)
        return;
    metrics_remove_collector(queue);
    map_clear(&queue->waiting, free);
    map_clear(&queue->working, free);
    map_done(&queue->again);
    map_done(&queue->urgent);
    pthread_cond_destroy(&queue->urged);
    schedule_done(&queue->delayed);
    pthread_cond_destroy(&queue->changed);
    lock_done(&queue->lock);
    free(queue);
}

const char *workqueue_name(const struct workqueue *queue)
{
    return queue->name;
}

/* Returns the map's own copy of the key. */
static const char *enter(const struct workqueue *queue, struct map *stage, const char *key)
{
    *(int64_t *)map_ensure(stage, key, sizeof(int64_t)) = queue->now_ms();
    return map_slot(stage, key)->key;
}

static void leave(const struct workqueue *queue, struct map *stage, const char *key,
                  const struct metric *time_spent)
{
    OWNED(free) int64_t *since_ms = map_remove(stage, key);

    metric_observe_ms(time_spent, OF_QUEUE(queue), queue->now_ms() - *since_ms);
}

static void add(struct workqueue *queue, const char *key)
{
    if (map_has(&queue->working, key)) {
        map_slot(&queue->again, key);
    } else if (!map_has(&queue->waiting, key)) {
        enter(queue, &queue->waiting, key);
        metric_add(&adds, OF_QUEUE(queue), 1);
        pthread_cond_signal(&queue->changed);
    }
    if (map_has(&queue->urgent, key))
        pthread_cond_signal(&queue->urged);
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

    thread_wait_until(&queue->changed, &queue->lock.mutex,
                      clock_steady_ms() + MIN(wait_ms, HOUR_MS));
}

void workqueue_add(struct workqueue *queue, const char *key)
{
    LOCK(&queue->lock);

    add(queue, key);
}

void workqueue_add_urgent(struct workqueue *queue, const char *key)
{
    LOCK(&queue->lock);

    map_slot(&queue->urgent, key);
    add(queue, key);
}

void workqueue_add_after(struct workqueue *queue, const char *key, int64_t delay_ms)
{
    LOCK(&queue->lock);
    int64_t due_ms = queue->now_ms() + delay_ms;

    if (delay_ms <= 0) {
        add(queue, key);
        return;
    }
    if (due_ms < schedule_next_ms(&queue->delayed))
        pthread_cond_broadcast(&queue->changed);
    schedule_add(&queue->delayed, key, due_ms);
}

static const char *first_urgent(const struct workqueue *queue)
{
    MAP_FOREACH (slot, &queue->urgent)
        if (map_has(&queue->waiting, slot->key))
            return slot->key;
    return NULL;
}

static const char *hand_out(struct workqueue *queue, const char *waiting)
{
    const char *key = enter(queue, &queue->working, waiting);

    leave(queue, &queue->waiting, key, &queue_time);
    map_remove(&queue->urgent, key);
    return key;
}

const char *workqueue_take(struct workqueue *queue)
{
    LOCK(&queue->lock);

    for (; !queue->shut_down; wait_for_change(queue)) {
        add_those_due(queue);
        if (queue->waiting.slots)
            return hand_out(queue, text_or(first_urgent(queue), queue->waiting.slots->key));
    }
    return NULL;
}

const char *workqueue_take_urgent(struct workqueue *queue)
{
    LOCK(&queue->lock);

    for (; !queue->shut_down; pthread_cond_wait(&queue->urged, &queue->lock.mutex))
        if (first_urgent(queue))
            return hand_out(queue, first_urgent(queue));
    return NULL;
}

void workqueue_finish(struct workqueue *queue, const char *key)
{
    LOCK(&queue->lock);
    OWNED(free) char *copy = text_copy(key);

    leave(queue, &queue->working, copy, &work_time);
    if (map_has(&queue->again, copy)) {
        map_remove(&queue->again, copy);
        add(queue, copy);
    }
}

size_t workqueue_depth(struct workqueue *queue)
{
    LOCK(&queue->lock);

    add_those_due(queue);
    return map_count(&queue->waiting);
}

void workqueue_shut_down(struct workqueue *queue)
{
    LOCK(&queue->lock);

    queue->shut_down = true;
    pthread_cond_broadcast(&queue->urged);
    pthread_cond_broadcast(&queue->changed);
}
