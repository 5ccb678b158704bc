#include "evenkeel/kube/watcher.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/restore.h"
#include "evenkeel/kube/watch_stream.h"

#include <inttypes.h>

#define SHORTEST_WATCH_MS (300 * SECOND_MS)
#define FIRST_BACKOFF_MS 400 /* jitter makes it up to twice as long */
#define HEALTHY_STREAM_MS SECOND_MS

enum watcher_state {
    WATCHER_NEEDS_LIST,
    WATCHER_ASKING_CACHE, /* for its version, before a list */
    WATCHER_LISTING,      /* `position` is the token of the next page */
    WATCHER_WATCHING,     /* `position` is the last resourceVersion seen */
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

    struct seen_versions seen;
    uint64_t highest_before_list;
    uint64_t cache_version; /* of the server's watch cache before the list, or 0 */
    int64_t listed_ms;      /* when the last list began */

    struct timer resume;
    unsigned failures;
};

static void resume(void *context);

static void enter_state(struct watcher *watcher, enum watcher_state state)
{
    watcher->state = state;
    watcher->seen.is_watching = state == WATCHER_WATCHING;
}

static void move_to(struct watcher *watcher, const char *resource_version)
{
    text_replace(&watcher->position, text_copy(resource_version));
    restore_note_version(&watcher->seen, resource_version_number(resource_version));
}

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
    if (watcher->state != WATCHER_WATCHING || api_is_expired(error) || api_is_not_found(error) ||
        api_is_refusal(error))
        enter_state(watcher, WATCHER_NEEDS_LIST);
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
    enter_state(watcher, WATCHER_WATCHING);
    move_to(watcher, resource_version);
    if (watcher->handler.listed)
        watcher->handler.listed(watcher->handler.context, resource_version);
}

/* If etcd is restored under an API server that keeps running, its watch cache still holds the lost
 * changes, and a watch would replay them. Until that ends, lists take the place of the watch. */
static void poll_instead_of_watching(struct watcher *watcher)
{
    LOG(watcher->failures == 0 ? LOG_WARN : LOG_DEBUG,
        "the API server's cache is ahead of etcd, so watches do not work: restart the API server",
        "kind", watcher->target.resource->kind);
    enter_state(watcher, WATCHER_NEEDS_LIST);
    pause_after_failure(watcher);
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

    uint64_t version = resource_version_number(json_string(page, "metadata.resourceVersion"));
    if (version != 0 && version < watcher->highest_before_list &&
        restore_is_shown_by(watcher->target.resource)) {
        restore_report(watcher->transport, watcher->target.resource); /* which resumes it */
        return;
    }
    take_page(watcher, page);
    if (watcher->state == WATCHER_WATCHING && version < watcher->cache_version)
        poll_instead_of_watching(watcher);
    else
        loop_arm(transport_loop(watcher->transport), &watcher->resume, 0);
}

/* Any failure that matters will show in the list that follows. */
static void cache_answered(void *context, struct request *request)
{
    struct watcher *watcher = context;
    OWNED(cJSON_Delete) cJSON *list = NULL;

    error_free(request_result(request, &list));
    watcher->call = NULL;
    request_free(TAKE(watcher->request));
    watcher->cache_version = resource_version_number(json_string(list, "metadata.resourceVersion"));
    enter_state(watcher, WATCHER_LISTING);
    resume(watcher);
}

static void take_event(void *context, const char *type, const cJSON *object)
{
    struct watcher *watcher = context;

    if (!text_equal(type, "BOOKMARK"))
        watcher->handler.event(watcher->handler.context, object, text_equal(type, "DELETED"));
    move_to(watcher, json_string(object, "metadata.resourceVersion"));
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

/* The name only keeps the answer small: a list from the cache disregards any limit. */
static void request_cache_version(struct watcher *watcher)
{
    struct call_handler handler = {.finished = cache_answered, .context = watcher};

    watcher->request = new_request(watcher, DETAIL_METADATA_LIST);
    request_add_query(watcher->request, "resourceVersion", "0");
    request_add_query(watcher->request, "fieldSelector", "metadata.name=evenkeel");
    watcher->call = transport_start(watcher->transport, watcher->request, handler);
}

static void request_stream(struct watcher *watcher)
{
    int64_t duration_ms = jitter_ms(SHORTEST_WATCH_MS);
    OWNED(free) char *seconds = text_format("%" PRId64, duration_ms / SECOND_MS);
    struct call_handler handler = {stream_received, stream_finished, .context = watcher};

    if (watcher->failures > 0)
        restore_check_soon(watcher->transport);
    watcher->stream_start = resource_version_number(watcher->position);
    watcher->request = new_request(watcher, DETAIL_METADATA);
    request_add_query(watcher->request, "watch", "true");
    request_add_query(watcher->request, "resourceVersion", watcher->position);
    request_add_query(watcher->request, "allowWatchBookmarks", "true");
    request_add_query(watcher->request, "timeoutSeconds", seconds);
    watcher->request->timeout_ms = duration_ms + 10 * SECOND_MS;
    watcher->call = transport_start(watcher->transport, watcher->request, handler);
}

static void begin_list(struct watcher *watcher)
{
    bool may_be_stale = transport_restore_count(watcher->transport) > 0;

    enter_state(watcher, may_be_stale ? WATCHER_ASKING_CACHE : WATCHER_LISTING);
    text_replace(&watcher->position, NULL);
    watcher->highest_before_list = watcher->seen.highest;
    watcher->listed_ms = clock_steady_ms();
    if (watcher->handler.listing)
        watcher->handler.listing(watcher->handler.context);
}

static void resume(void *context)
{
    struct watcher *watcher = context;

    /* An outage may hide a restore after which the versions have already passed ours again. */
    if (watcher->state == WATCHER_NEEDS_LIST ||
        (watcher->state == WATCHER_WATCHING && watcher->failures > 0 &&
         transport_last_outage_ms(watcher->transport) > watcher->listed_ms))
        begin_list(watcher);
    watcher->requested_ms = clock_steady_ms();
    if (watcher->state == WATCHER_ASKING_CACHE)
        request_cache_version(watcher);
    else if (watcher->state == WATCHER_LISTING)
        request_page(watcher);
    else
        request_stream(watcher);
}

static void drop_request(struct watcher *watcher)
{
    transport_cancel(TAKE(watcher->call));
    loop_disarm(transport_loop(watcher->transport), &watcher->resume);
    request_free(TAKE(watcher->request));
    watch_stream_reset(&watcher->stream);
    error_replace(&watcher->stream_error, NULL);
}

static void list_again(void *context)
{
    struct watcher *watcher = context;

    drop_request(watcher);
    watcher->failures = 0;
    enter_state(watcher, WATCHER_NEEDS_LIST);
    resume(watcher);
}

static void start(void *context)
{
    struct watcher *watcher = context;

    restore_add_watcher(watcher->transport, &watcher->seen);
    resume(watcher);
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
    watcher->seen =
        (struct seen_versions){target.resource, target.namespace, list_again, .context = watcher};
    loop_post(transport_loop(transport), start, watcher);
    return watcher;
}

void watcher_note_version(struct watcher *watcher, uint64_t version)
{
    restore_note_version(&watcher->seen, version);
}

static void stop(void *context)
{
    struct watcher *watcher = context;

    drop_request(watcher);
    restore_remove_watcher(watcher->transport, &watcher->seen);
}

void watcher_free(struct watcher *watcher)
{
    if (!watcher)
        return;
    loop_call(transport_loop(watcher->transport), stop, watcher);
    free(watcher->position);
    free(watcher);
}
