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

#define ASIDE_LIMIT 512

struct controller {
    const char *name;
    struct workqueue *queue;
    reconciler reconcile;
    void *context;

    struct lock lock;
    struct limiter limiter;

    struct pool *threads;
    unsigned aside; /* workers that have been replaced, and are finishing their passes */
};

struct worker {
    struct controller *controller;
    bool is_reserve;
    bool replaced;
};

static void work(void *controller);
static void work_in_reserve(void *controller);

/* It keeps its key and its thread, and gives up its place. */
static void step_aside(void *context, enum wait_length length)
{
    (void)length;
    struct worker *worker = context;
    struct controller *controller = worker->controller;
    LOCK(&controller->lock);

    if (worker->replaced || controller->aside == ASIDE_LIMIT)
        return;
    worker->replaced = true;
    controller->aside++;
    pool_submit(controller->threads, worker->is_reserve ? work_in_reserve : work, controller);
}

static void sign_off(const struct worker *worker)
{
    LOCK(&worker->controller->lock);

    worker->controller->aside -= worker->replaced;
    thread_on_wait(NULL, NULL);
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

static struct error *metered_pass(struct controller *controller, const char *key,
                                  int64_t *come_back_ms)
{
    const char *name = controller->name;
    int64_t started_ms = clock_steady_ms();

    metric_add(&active_workers, LABELS("controller", name), 1);
    struct error *error = controller->reconcile(controller->context, key, come_back_ms);
    metric_add(&active_workers, LABELS("controller", name), -1);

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

    thread_on_wait(step_aside, &worker);
    for (const char *key; !worker.replaced && (key = take(controller->queue));) {
        int64_t come_back_ms = NEVER_MS;
        OWNED(error_free)
        struct error *error = metered_pass(controller, key, &come_back_ms);

        if (error)
            LOG(LOG_WARN, "pass failed, will retry", controller->name, key, "error",
                error->message);
        requeue(controller, key, error != NULL, come_back_ms);
        workqueue_finish(controller->queue, key);
    }
    sign_off(&worker);
}

static void work(void *controller)
{
    work_as((struct worker){.controller = controller});
}

/* So that a repair finds a worker while all the others are in long batches. */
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
    controller->threads = pool_new(workers + 1 + ASIDE_LIMIT);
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
