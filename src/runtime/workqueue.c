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

struct entry {
    int64_t since_ms;
    struct fair_queue *lane;
    bool stalled;
};

struct workqueue {
    const char *name;
    int64_t (*now_ms)(void);
    struct lock lock;
    pthread_cond_t changed;
    pthread_cond_t urged;
    struct map waiting; /* to a struct entry */
    struct map working; /* to a struct entry */
    struct map again;   /* added while being worked on, to the lane that it will wait in */
    struct fair_queue urgent;
    struct fair_queue ordinary;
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
        const struct entry *entry = slot->value;
        double seconds = (double)(queue->now_ms() - entry->since_ms) / SECOND_MS;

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
    workqueue_set_limits(queue, FAIR_NO_LIMITS);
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
    fair_queue_done(&queue->urgent);
    fair_queue_done(&queue->ordinary);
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

void workqueue_set_limits(struct workqueue *queue, struct fair_limits limits)
{
    LOCK(&queue->lock);

    queue->urgent.limits = limits;
    queue->ordinary.limits = limits;
}

/* A worker that takes a key calls this in turn, so that as many wake as there is work for. */
static void wake_workers(struct workqueue *queue)
{
    bool any_urgent = fair_queue_can_take(&queue->urgent);

    if (any_urgent)
        pthread_cond_signal(&queue->urged);
    if (any_urgent || fair_queue_can_take(&queue->ordinary))
        pthread_cond_signal(&queue->changed);
}

static void add(struct workqueue *queue, const char *key, struct fair_queue *lane)
{
    if (map_has(&queue->working, key)) {
        if (map_get(&queue->again, key) != &queue->urgent)
            map_put(&queue->again, key, lane);
        return;
    }

    struct entry *entry = map_ensure(&queue->waiting, key, sizeof *entry);
    if (entry->lane == lane || entry->lane == &queue->urgent)
        return;
    if (entry->lane) {
        fair_queue_withdraw(entry->lane, key);
    } else {
        entry->since_ms = queue->now_ms();
        metric_add(&adds, OF_QUEUE(queue), 1);
    }
    entry->lane = lane;
    fair_queue_add(lane, key, map_slot(&queue->waiting, key)->key);
    wake_workers(queue);
}

static void add_those_due(struct workqueue *queue)
{
    while (schedule_next_ms(&queue->delayed) <= queue->now_ms()) {
        OWNED(free) char *key = schedule_pop(&queue->delayed);

        add(queue, key, &queue->ordinary);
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

    add(queue, key, &queue->ordinary);
}

void workqueue_add_urgent(struct workqueue *queue, const char *key)
{
    LOCK(&queue->lock);

    add(queue, key, &queue->urgent);
}

void workqueue_add_after(struct workqueue *queue, const char *key, int64_t delay_ms)
{
    LOCK(&queue->lock);
    int64_t due_ms = queue->now_ms() + delay_ms;

    if (delay_ms <= 0) {
        add(queue, key, &queue->ordinary);
        return;
    }
    if (due_ms < schedule_next_ms(&queue->delayed))
        pthread_cond_broadcast(&queue->changed);
    schedule_add(&queue->delayed, key, due_ms);
}

/* Returns the queue's own copy of the key, or NULL if the lane has none that may start. */
static const char *hand_out(struct workqueue *queue, struct fair_queue *lane)
{
    const char *waiting = fair_queue_take(lane);

    if (!waiting)
        return NULL;

    struct map_slot *slot = map_slot(&queue->working, waiting);
    struct entry *entry = slot->value = map_remove(&queue->waiting, slot->key);

    metric_observe_ms(&queue_time, OF_QUEUE(queue), queue->now_ms() - entry->since_ms);
    entry->since_ms = queue->now_ms();
    wake_workers(queue);
    return slot->key;
}

const char *workqueue_take(struct workqueue *queue)
{
    LOCK(&queue->lock);

    for (; !queue->shut_down; wait_for_change(queue)) {
        add_those_due(queue);

        const char *key = hand_out(queue, &queue->urgent);
        if (!key)
            key = hand_out(queue, &queue->ordinary);
        if (key)
            return key;
    }
    return NULL;
}

const char *workqueue_take_urgent(struct workqueue *queue)
{
    LOCK(&queue->lock);

    for (; !queue->shut_down; pthread_cond_wait(&queue->urged, &queue->lock.mutex)) {
        const char *key = hand_out(queue, &queue->urgent);

        if (key)
            return key;
    }
    return NULL;
}

void workqueue_finish(struct workqueue *queue, const char *key)
{
    LOCK(&queue->lock);
    OWNED(free) char *copy = text_copy(key);
    OWNED(free) struct entry *entry = map_remove(&queue->working, copy);
    struct fair_queue *next_lane = map_remove(&queue->again, copy);

    metric_observe_ms(&work_time, OF_QUEUE(queue), queue->now_ms() - entry->since_ms);
    fair_queue_finish(entry->lane, copy, entry->stalled);
    if (next_lane)
        add(queue, copy, next_lane);
    wake_workers(queue);
}

void workqueue_note_stalled(struct workqueue *queue, const char *key)
{
    LOCK(&queue->lock);
    struct entry *entry = map_get(&queue->working, key);

    if (entry->stalled)
        return;
    entry->stalled = fair_queue_stall(entry->lane, key);
    wake_workers(queue);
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
