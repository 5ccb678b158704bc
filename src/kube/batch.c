/* Hands requests to the I/O thread. The rest of the client is built on these two functions. */
#include "evenkeel/kube/client.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/thread.h"
#include "evenkeel/kube/api_error.h"

#include <semaphore.h>

/* A cluster that takes longer than this does not get to keep a worker from the others. */
#define REMOTE_PATIENCE_MS 20

struct batch {
    struct transport *transport;
    const struct list *requests;
    size_t started;
    size_t finished;
    const struct error *outage;
    sem_t done;
};

static void fill_window(void *context);

static void batch_request_finished(void *context, struct request *request)
{
    struct batch *batch = context;

    batch->finished++;
    if (error_is(request->error, ERROR_NO_ANSWER))
        batch->outage = request->error;
    fill_window(batch);
}

static void fill_window(void *context)
{
    struct batch *batch = context;
    struct call_handler handler = {.finished = batch_request_finished, .context = batch};
    struct window *window = transport_window(batch->transport);
    size_t count = batch->requests->count;

    window->batches += batch->started == 0;
    while (batch->started < count && batch->started - batch->finished < window_share(window)) {
        struct request *request = batch->requests->items[batch->started++];

        if (batch->outage) {
            /* Window after window of timeouts would hold the worker for minutes. */
            request->error = error_copy(batch->outage);
            batch->finished++;
        } else {
            transport_start(batch->transport, request, handler);
        }
    }
    if (batch->finished == count) {
        window->batches--;
        sem_post(&batch->done);
    }
}

static void await_batch(struct batch *batch)
{
    if (transport_is_remote(batch->transport)) {
        if (thread_take_by(&batch->done, clock_steady_ms() + REMOTE_PATIENCE_MS))
            return;
        thread_announce_wait(WAIT_STALLED);
    }
    while (sem_wait(&batch->done) != 0)
        continue;
}

static void stamp(struct client client, struct request *request)
{
    text_replace(&request->user, text_copy(client.user));
    if (client.timeout_ms > 0)
        request->timeout_ms = client.timeout_ms;
}

void client_run_all(struct client client, const struct list *requests)
{
    struct batch batch = {.transport = client.transport, .requests = requests};

    thread_assert_may_wait();
    if (requests->count == 0)
        return;
    LIST_FOREACH (struct request, request, requests)
        stamp(client, request);

    sem_init(&batch.done, 0, 0);
    loop_post(transport_loop(client.transport), fill_window, &batch);
    await_batch(&batch);
    sem_destroy(&batch.done);
}

struct detached_request {
    struct transport *transport;
    struct request *request;
};

static void detached_finished(void *context, struct request *request)
{
    (void)context;
    if (request->error)
        LOG(LOG_DEBUG, "request failed", "path", request->path, "error", request->error->message);
    request_free(request);
}

static void start_detached(void *context)
{
    OWNED(free) struct detached_request *detached = context;

    transport_start(detached->transport, detached->request,
                    (struct call_handler){.finished = detached_finished});
}

void client_send(struct client client, struct request *request)
{
    struct detached_request *detached = xmalloc(sizeof *detached);

    stamp(client, request);
    *detached = (struct detached_request){client.transport, request};
    loop_post(transport_loop(client.transport), start_detached, detached);
}
