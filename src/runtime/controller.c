#include "evenkeel/runtime/controller.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/runtime/limiter.h"

struct controller {
    const char *name;
    struct workqueue *queue;
    reconciler reconcile;
    void *context;

    pthread_mutex_t mutex;
    struct limiter limiter;

    unsigned worker_count;
    pthread_t workers[];
};

static void requeue(struct controller *controller, const char *key, bool failed,
                    int64_t come_back_ms)
{
    LOCK(&controller->mutex);
    int64_t now_ms = clock_steady_ms();

    if (failed)
        workqueue_add_after(controller->queue, key,
                            limiter_delay_ms(&controller->limiter, key, now_ms));
    else
        limiter_forget(&controller->limiter, key);
    if (come_back_ms != NEVER_MS)
        workqueue_add_after(controller->queue, key, come_back_ms - now_ms);
}

static void *work(void *context)
{
    struct controller *controller = context;

    for (const char *key; (key = workqueue_take(controller->queue));) {
        int64_t come_back_ms = NEVER_MS;
        OWNED(error_free)
        struct error *error = controller->reconcile(controller->context, key, &come_back_ms);

        if (error)
            LOG(LOG_WARN, "pass failed, will retry", controller->name, key, "error",
                error->message);
        requeue(controller, key, error != NULL, come_back_ms);
        workqueue_finish(controller->queue, key);
    }
    return NULL;
}

struct controller *controller_start(const char *name, struct workqueue *queue, unsigned workers,
                                    reconciler reconcile, void *context)
{
    struct controller *controller = xcalloc(1, sizeof *controller + workers * sizeof(pthread_t));

    controller->name = name;
    controller->queue = queue;
    controller->reconcile = reconcile;
    controller->context = context;
    controller->worker_count = workers;
    pthread_mutex_init(&controller->mutex, NULL);
    for (unsigned i = 0; i < workers; i++)
        if (pthread_create(&controller->workers[i], NULL, work, controller) != 0)
            must_allocate(NULL);
    return controller;
}

void controller_stop(struct controller *controller)
{
    if (!controller)
        return;
    workqueue_shut_down(controller->queue);
    for (unsigned i = 0; i < controller->worker_count; i++)
        pthread_join(controller->workers[i], NULL);
    limiter_done(&controller->limiter);
    pthread_mutex_destroy(&controller->mutex);
    free(controller);
}
