/* Hands requests to the I/O thread. The rest of the client is built on these two functions. */
#include "evenkeel/kube/client.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/hash.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/thread.h"
#include "evenkeel/kube/api_error.h"

#include <semaphore.h>
#include <string.h>

/* A worker that has waited for this long gives its place to another. */
#define LONG_WAIT_MS 20

struct batch {
    struct window_batch in_window; /* first, so that a place in the window leads back here */
    struct transport *transport;
    const char *tenant;
    const struct list *requests;
    _Atomic int64_t answered_ms; /* when the last answer came, or else when the batch began */
    sem_t done;
    void (*finished)(struct batch *batch); /* on the I/O thread, which then lets go of the batch */
};

/* A batch of one request, for which nobody waits. */
struct detached_batch {
    struct batch batch; /* first, so that the batch leads back here */
    struct list requests;
    char *tenant;
};

static void send_admitted(struct window_share *share);

static struct request *request_from_end(const struct batch *batch, size_t distance)
{
    return batch->requests->items[batch->requests->count - distance];
}

/* The method, the collection and the query, without the object's name. */
static uint64_t route_of(const struct request *request)
{
    size_t length = strcspn(request->path, "?");
    const char *query = request->path + length;

    while (!text_equal(request->method, "POST") && length > 0 && request->path[length - 1] != '/')
        length--;

    OWNED(free)
    char *route = text_format("%s %.*s%s", request->method, (int)length, request->path, query);
    return hash_of_text(route);
}

static void note_next_route(struct batch *batch)
{
    if (batch->in_window.unsent > 0)
        batch->in_window.next_route = route_of(request_from_end(batch, batch->in_window.unsent));
}

/* Without this, one timeout after another would make the pass last for hours. */
static void fail_unsent(struct batch *batch, const struct error *error)
{
    for (; batch->in_window.unsent > 0; batch->in_window.unsent--)
        request_from_end(batch, batch->in_window.unsent)->error = error_copy(error);
}

static void request_finished(void *context, struct request *request)
{
    struct window_place *place = context;
    struct batch *batch = (struct batch *)place->batch;
    struct window_share *share = batch->in_window.share;
    int64_t now_ms = clock_steady_ms();

    window_release(place, !request->error && text_equal(request->method, "GET"), now_ms);
    batch->answered_ms = now_ms;
    if (error_is(request->error, ERROR_NO_ANSWER))
        fail_unsent(batch, request->error);
    if (batch->in_window.unsent == 0 && batch->in_window.in_flight == 0) {
        window_leave(&batch->in_window, now_ms);
        batch->finished(batch);
    }
    send_admitted(share);
}

static void request_throttled(void *place)
{
    window_throttle(place, clock_steady_ms());
}

/* The room that one batch has left may go to any batch of its namespace. */
static void send_admitted(struct window_share *share)
{
    for (struct window_place *place; (place = window_admit(share, clock_steady_ms()));) {
        struct batch *batch = (struct batch *)place->batch;
        struct call_handler handler = {
            .finished = request_finished,
            .throttled = request_throttled,
            .context = place,
        };

        transport_start(batch->transport, request_from_end(batch, batch->in_window.unsent + 1),
                        handler);
        note_next_route(batch);
    }
}

static void start_batch(void *context)
{
    struct batch *batch = context;

    note_next_route(batch);
    window_join(transport_window(batch->transport), &batch->in_window, batch->tenant,
                clock_steady_ms());
    send_admitted(batch->in_window.share);
}

/* False if the answers stop coming before the batch is done. */
static bool await_while_answered(struct batch *batch)
{
    const struct window *window = transport_window(batch->transport);

    while (!thread_take_by(&batch->done, batch->answered_ms + window_slow_ms(window)))
        if (clock_steady_ms() >= batch->answered_ms + window_slow_ms(window))
            return false;
    return true;
}

/* At home, more passes would only make a busy server slower, so a pass that gets answers still
 * counts against the limit of passes. A pass that waits for another cluster does not. */
static void await_batch(struct batch *batch)
{
    if (thread_take_by(&batch->done, clock_steady_ms() + LONG_WAIT_MS))
        return;
    thread_announce_wait(WAIT_LONG);
    if (!transport_is_remote(batch->transport) && await_while_answered(batch))
        return;
    thread_announce_wait(WAIT_STALLED);
    while (sem_wait(&batch->done) != 0)
        continue;
}

static void wake_caller(struct batch *batch)
{
    sem_post(&batch->done);
}

static void stamp(struct client client, struct request *request)
{
    text_replace(&request->user, text_copy(client.user));
    if (client.timeout_ms > 0)
        request->timeout_ms = client.timeout_ms;
}

void client_run_all(struct client client, const struct list *requests)
{
    struct batch batch = {
        .in_window.unsent = requests->count,
        .transport = client.transport,
        .tenant = thread_tenant(),
        .requests = requests,
        .answered_ms = clock_steady_ms(),
        .finished = wake_caller,
    };

    thread_assert_may_wait();
    if (requests->count == 0)
        return;
    LIST_FOREACH (struct request, request, requests)
        stamp(client, request);

    sem_init(&batch.done, 0, 0);
    loop_post(transport_loop(client.transport), start_batch, &batch);
    await_batch(&batch);
    sem_destroy(&batch.done);
}

static void free_detached(struct batch *batch)
{
    OWNED(free) struct detached_batch *detached = (struct detached_batch *)batch;
    OWNED(request_free) struct request *request = detached->requests.items[0];

    if (request->error)
        LOG(LOG_DEBUG, "request failed", "path", request->path, "error", request->error->message);
    list_done(&detached->requests);
    free(detached->tenant);
}

void client_send(struct client client, struct request *request)
{
    struct detached_batch *detached = xcalloc(1, sizeof *detached);

    stamp(client, request);
    list_add(&detached->requests, request);
    detached->tenant = text_copy(thread_tenant());
    detached->batch = (struct batch){
        .in_window.unsent = 1,
        .transport = client.transport,
        .tenant = detached->tenant,
        .requests = &detached->requests,
        .finished = free_detached,
    };
    loop_post(transport_loop(client.transport), start_batch, &detached->batch);
}
