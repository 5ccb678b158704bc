#include "evenkeel/kube/watcher.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/watch_stream.h"

#include <inttypes.h>

#define SHORTEST_WATCH_MS (300 * SECOND_MS)
#define FIRST_BACKOFF_MS 400 /* jitter makes it up to twice as long */
#define HEALTHY_STREAM_MS SECOND_MS

enum watcher_state {
    WATCHER_NEEDS_LIST,
    WATCHER_LISTING,  /* `position` is the token of the next page */
    WATCHER_WATCHING, /* `position` is the last resourceVersion seen */
};

struct watcher {
    struct transport *transport;
    struct watch_target target;
    struct watch_handler handler;
    enum watcher_state state;
    char *position;

    struct request *request; /* in flight, with its call */
    struct call *call;
    int64_t requested_ms;
    struct watch_stream stream;
    struct error *stream_error;
    uint64_t stream_start; /* the version that was asked for */

    struct timer resume;
    unsigned failures;
};

static void resume(void *context);

static void pause_after_failure(struct watcher *watcher)
{
    int64_t delay_ms =
        backoff_ms(FIRST_BACKOFF_MS, watcher->failures++, timing_ms(TIMING_WATCH_BACKOFF));

    loop_arm(transport_loop(watcher->transport), &watcher->resume, jitter_ms(delay_ms));
}

static void fail(struct watcher *watcher, const struct error *error)
{
    bool routine = api_is_expired(error) || api_is_not_found(error) || watcher->failures != 1 ||
                   transport_is_remote(watcher->transport);

    /* One failure is how streams end; the second in a row is news; the rest repeat it. */
    LOG(routine ? LOG_DEBUG : LOG_WARN, "watch interrupted", "kind", watcher->target.resource->kind,
        "error", error->message);
    if (watcher->state == WATCHER_LISTING || api_is_expired(error) || api_is_not_found(error) ||
        api_is_refusal(error))
        watcher->state = WATCHER_NEEDS_LIST;
    if (watcher->handler.failed)
        watcher->handler.failed(watcher->handler.context, error);
    pause_after_failure(watcher);
}

static void take_page(struct watcher *watcher, const cJSON *page)
{
    const char *next_page = json_string(page, "metadata.continue");
    const char *resource_version = json_string(page, "metadata.resourceVersion");
    const cJSON *item = NULL;

    if (watcher->target.page_size > 0) {
        cJSON_ArrayForEach (item, json_member(page, "items"))
            watcher->handler.event(watcher->handler.context, item, false);
        if (!text_is_empty(next_page)) {
            text_replace(&watcher->position, text_copy(next_page));
            return;
        }
    }
    watcher->state = WATCHER_WATCHING;
    text_replace(&watcher->position, text_copy(resource_version));
    if (watcher->handler.listed)
        watcher->handler.listed(watcher->handler.context, resource_version);
}

static void page_finished(void *context, struct request *request)
{
    struct watcher *watcher = context;
    OWNED(cJSON_Delete) cJSON *page = NULL;
    OWNED(error_free) struct error *error = request_result(request, &page);

    watcher->call = NULL;
    request_free(TAKE(watcher->request));
    if (error) {
        fail(watcher, error);
        return;
    }
    take_page(watcher, page);
    loop_arm(transport_loop(watcher->transport), &watcher->resume, 0);
}

static void take_event(void *context, const char *type, const cJSON *object)
{
    struct watcher *watcher = context;

    if (!text_equal(type, "BOOKMARK"))
        watcher->handler.event(watcher->handler.context, object, text_equal(type, "DELETED"));
    text_replace(&watcher->position, text_copy(json_string(object, "metadata.resourceVersion")));
}

static bool stream_received(void *context, const char *bytes, size_t length)
{
    struct watcher *watcher = context;

    if (!watcher->stream_error)
        watcher->stream_error = watch_stream_feed(&watcher->stream, bytes, length);
    return !watcher->stream_error;
}

/* A busy server ends a watch that lags, and may end the next within moments. To back off then would
 * leave it further behind each time. */
static bool stream_was_healthy(const struct watcher *watcher)
{
    return resource_version_number(watcher->position) > watcher->stream_start ||
           clock_steady_ms() - watcher->requested_ms >= HEALTHY_STREAM_MS;
}

static void stream_finished(void *context, struct request *request)
{
    struct watcher *watcher = context;
    bool healthy = stream_was_healthy(watcher);
    OWNED(error_free)
    struct error *error =
        watcher->stream_error ? TAKE(watcher->stream_error) : TAKE(request->error);

    if (healthy && request->code < HTTP_BAD_REQUEST)
        watcher->failures = 0;
    watcher->call = NULL;
    request_free(TAKE(watcher->request));
    watch_stream_reset(&watcher->stream);

    if (error)
        fail(watcher, error);
    else if (healthy)
        resume(watcher);
    else
        pause_after_failure(watcher);
}

static struct request *new_request(const struct watcher *watcher, enum detail metadata_detail)
{
    const struct watch_target *target = &watcher->target;
    OWNED(free) char *path = resource_path(target->resource, target->namespace, NULL);
    struct request *request =
        request_new("GET", path, target->metadata_only ? metadata_detail : DETAIL_FULL);

    request_add_query(request, "labelSelector", target->selector);
    return request;
}

static void request_page(struct watcher *watcher)
{
    OWNED(free) char *limit = text_format("%u", MAX(watcher->target.page_size, 1));
    struct call_handler handler = {.finished = page_finished, .context = watcher};

    watcher->request = new_request(watcher, DETAIL_METADATA_LIST);
    request_add_query(watcher->request, "limit", limit);
    request_add_query(watcher->request, "continue", watcher->position);
    watcher->call = transport_start(watcher->transport, watcher->request, handler);
}

static void request_stream(struct watcher *watcher)
{
    int64_t duration_ms = jitter_ms(SHORTEST_WATCH_MS);
    OWNED(free) char *seconds = text_format("%" PRId64, duration_ms / SECOND_MS);
    struct call_handler handler = {stream_received, stream_finished, watcher};

    watcher->stream_start = resource_version_number(watcher->position);
    watcher->request = new_request(watcher, DETAIL_METADATA);
    request_add_query(watcher->request, "watch", "true");
    request_add_query(watcher->request, "resourceVersion", watcher->position);
    request_add_query(watcher->request, "allowWatchBookmarks", "true");
    request_add_query(watcher->request, "timeoutSeconds", seconds);
    watcher->request->timeout_ms = duration_ms + 10 * SECOND_MS;
    watcher->call = transport_start(watcher->transport, watcher->request, handler);
}

static void resume(void *context)
{
    struct watcher *watcher = context;

    if (watcher->state == WATCHER_NEEDS_LIST) {
        watcher->state = WATCHER_LISTING;
        text_replace(&watcher->position, NULL);
        if (watcher->handler.listing)
            watcher->handler.listing(watcher->handler.context);
    }
    watcher->requested_ms = clock_steady_ms();
    if (watcher->state == WATCHER_LISTING)
        request_page(watcher);
    else
        request_stream(watcher);
}

struct watcher *watcher_new(struct transport *transport, struct watch_target target,
                            struct watch_handler handler)
{
    struct watcher *watcher = xcalloc(1, sizeof *watcher);

    watcher->transport = transport;
    watcher->target = target;
    watcher->handler = handler;
    watcher->stream = (struct watch_stream){take_event, .context = watcher};
    watcher->resume = (struct timer){.fire = resume, .context = watcher};
    loop_post(transport_loop(transport), resume, watcher);
    return watcher;
}

static void stop(void *context)
{
    struct watcher *watcher = context;

    transport_cancel(watcher->call);
    loop_disarm(transport_loop(watcher->transport), &watcher->resume);
}

void watcher_free(struct watcher *watcher)
{
    if (!watcher)
        return;
    loop_call(transport_loop(watcher->transport), stop, watcher);
    request_free(watcher->request);
    watch_stream_reset(&watcher->stream);
    error_free(watcher->stream_error);
    free(watcher->position);
    free(watcher);
}
