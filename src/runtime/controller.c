#include "evenkeel/runtime/controller.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/metrics.h"
#include "evenkeel/base/thread.h"
#include "evenkeel/runtime/limiter.h"
#include "evenkeel/runtime/pool.h"

/* controller-runtime's names, so that dashboards for other controllers work. */
static const struct metric passes = {"controller_runtime_reconcile_total", METRIC_COUNTER,
                                     "Passes, by their result."};
static const struct metric errors = {"controller_runtime_reconcile_errors_total", METRIC_COUNTER,
                                     "Passes that failed."};
static const struct metric pass_time = {"controller_runtime_reconcile_time_seconds",
                                        METRIC_HISTOGRAM, "How long passes took."};
static const struct metric worker_count = {"controller_runtime_max_concurrent_reconciles",
                                           METRIC_GAUGE, "Workers."};
static const struct metric active_workers = {"controller_runtime_active_workers", METRIC_GAUGE,
                                             "Workers that are in a pass."};
static const struct metric retries = {"workqueue_retries_total", METRIC_COUNTER,
                                      "Keys that were queued again after a failure."};

/* The passes that are getting answers number at most `workers`. A namespace that has none may start
 * one beyond that, until there are this many times as many. */
#define PASSES_PER_WORKER 4

struct controller {
    const char *name;
    struct workqueue *queue;
    reconciler reconcile;
    void *context;
    struct pool *threads;

    struct lock lock;
    struct limiter limiter;
};

struct worker {
    struct controller *controller;
    bool is_reserve;
    const char *key;
    bool replaced;
};

static void work(void *controller);
static void work_in_reserve(void *controller);

/* The pass keeps its key and its thread, and a new thread takes over as the worker. The queue's
 * limits on the keys that it lends are what bounds the number of threads. */
static void step_aside(void *context, enum wait_length length)
{
    struct worker *worker = context;
    struct controller *controller = worker->controller;

    if (length == WAIT_STALLED)
        workqueue_note_stalled(controller->queue, worker->key);
    if (worker->replaced)
        return;
    worker->replaced = true;
    metric_add(&active_workers, LABELS("controller", controller->name), -1);
    pool_submit(controller->threads, worker->is_reserve ? work_in_reserve : work, controller);
}

static void requeue(struct controller *controller, const char *key, bool failed,
                    int64_t come_back_ms)
{
    LOCK(&controller->lock);
    int64_t now_ms = clock_steady_ms();

    if (failed)
        workqueue_add_after(controller->queue, key,
                            limiter_delay_ms(&controller->limiter, key, now_ms));
    else
        limiter_forget(&controller->limiter, key);
    if (come_back_ms != NEVER_MS)
        workqueue_add_after(controller->queue, key, come_back_ms - now_ms);
}

static struct error *run_pass(struct worker *worker, int64_t *come_back_ms)
{
    const struct controller *controller = worker->controller;

    metric_add(&active_workers, LABELS("controller", controller->name), 1);
    thread_set_tenant(worker->key);
    thread_on_wait(step_aside, worker);

    struct error *error = controller->reconcile(controller->context, worker->key, come_back_ms);

    thread_on_wait(NULL, NULL);
    thread_set_tenant(NULL);
    if (!worker->replaced)
        metric_add(&active_workers, LABELS("controller", controller->name), -1);
    return error;
}

static struct error *metered_pass(struct worker *worker, int64_t *come_back_ms)
{
    const char *name = worker->controller->name;
    int64_t started_ms = clock_steady_ms();
    struct error *error = run_pass(worker, come_back_ms);
    const char *result = *come_back_ms == NEVER_MS ? "success" : "requeue_after";

    metric_add(&passes, LABELS("controller", name, "result", error ? "error" : result), 1);
    metric_add(&errors, LABELS("controller", name), error != NULL);
    metric_add(&retries, LABELS("controller", name, "name", name), error != NULL);
    metric_observe_ms(&pass_time, LABELS("controller", name), clock_steady_ms() - started_ms);
    return error;
}

static void work_as(struct worker worker)
{
    struct controller *controller = worker.controller;
    const char *(*take)(struct workqueue *) =
        worker.is_reserve ? workqueue_take_urgent : workqueue_take;

    while (!worker.replaced && (worker.key = take(controller->queue))) {
        int64_t come_back_ms = NEVER_MS;
        OWNED(error_free) struct error *error = metered_pass(&worker, &come_back_ms);

        if (error)
            LOG(LOG_WARN, "pass failed, will retry", controller->name, worker.key, "error",
                error->message);
        requeue(controller, worker.key, error != NULL, come_back_ms);
        workqueue_finish(controller->queue, worker.key);
    }
}

static void work(void *controller)
{
    work_as((struct worker){.controller = controller});
}

/* So that a repair finds a worker while all the others are busy. */
static void work_in_reserve(void *controller)
{
    work_as((struct worker){controller, .is_reserve = true});
}

struct controller *controller_start(struct workqueue *queue, unsigned workers, reconciler reconcile,
                                    void *context)
{
    struct controller *controller = xcalloc(1, sizeof *controller);

    controller->name = workqueue_name(queue);
    controller->queue = queue;
    controller->reconcile = reconcile;
    controller->context = context;
    controller->threads = pool_new_with_limits(FAIR_NO_LIMITS);
    workqueue_set_limits(
        queue, (struct fair_limits){workers, workers, (size_t)workers * PASSES_PER_WORKER});
    lock_init(&controller->lock, LOCK_CONTROLLER);
    metric_set(&worker_count, LABELS("controller", controller->name), workers);
    for (unsigned i = 0; i < workers; i++)
        pool_submit(controller->threads, work, controller);
    pool_submit(controller->threads, work_in_reserve, controller);
    return controller;
}

void controller_stop(struct controller *controller)
{
    if (!controller)
        return;
    workqueue_shut_down(controller->queue);
    pool_free(controller->threads);
    limiter_done(&controller->limiter);
    lock_done(&controller->lock);
    free(controller);
}
