/* One request on its way: headers, its deadline, Retry-After, and renewed credentials. */
#include "transport_state.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/metrics.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/version.h"

#include <string.h>
#include <strings.h>
#include <utlist.h>

#define RESPONSE_LIMIT (256 * MIB)
#define CONNECT_TIMEOUT_MS (10 * SECOND_MS)
#define RETRY_AFTER_LIMIT 10
#define WARNING_LIMIT 8

static const struct metric requests_metric = {"rest_client_requests_total", METRIC_COUNTER,
                                              "Requests to the API server, by their answer."};
static const struct metric duration_metric = {"rest_client_request_duration_seconds",
                                              METRIC_HISTOGRAM,
                                              "How long requests other than watches took."};

struct call {
    struct transport *transport;
    struct request *request;
    struct call_handler handler;
    struct connection *connection; /* while there is a transfer */
    struct transfer transfer;
    struct curl_slist *headers;
    char failure[CURL_ERROR_SIZE];
    struct timer deadline;
    struct timer resend;
    int64_t sent_ms;
    unsigned retries;
    bool renewed_credentials;
    bool is_held; /* until the exec plugin has ended */
    bool ended_by_handler;
    struct call *prev, *next;
};

static const char *const accepted_media[] = {
    [DETAIL_FULL] = MEDIA_JSON,
    [DETAIL_METADATA] = MEDIA_JSON ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1," MEDIA_JSON,
    [DETAIL_METADATA_LIST] =
        MEDIA_JSON ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," MEDIA_JSON,
    [DETAIL_DISCOVERY] =
        MEDIA_JSON ";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," MEDIA_JSON
                   ";g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList",
};

static bool is_probe(const struct call *call)
{
    return call->request == call->transport->liveness.probe;
}

static void note_failure(const struct call *call, bool was_answered)
{
    liveness_note_failure(call->transport, call->connection, was_answered);
}

static void drop_transfer(struct call *call)
{
    if (call->transfer.easy)
        loop_remove_transfer(call->transport->loop, &call->transfer);
    curl_easy_cleanup(TAKE(call->transfer.easy));
    connection_detach(TAKE(call->connection));
    curl_slist_free_all(TAKE(call->headers));
}

void transport_cancel(struct call *call)
{
    if (!call)
        return;
    drop_transfer(call);
    loop_disarm(call->transport->loop, &call->deadline);
    loop_disarm(call->transport->loop, &call->resend);
    DL_DELETE(call->transport->calls, call);
    free(call);
}

static void meter(const struct call *call, int code)
{
    const char *host = endpoint_host(call->transport->endpoint);
    const char *method = call->request->method;
    OWNED(free) char *answer = code > 0 ? text_format("%d", code) : text_copy("<error>");

    metric_add(&requests_metric, LABELS("code", answer, "host", host, "method", method), 1);
    if (!call->handler.received)
        metric_observe_ms(&duration_metric, LABELS("host", host, "verb", method),
                          clock_steady_ms() - call->sent_ms);
}

static void finish(struct call *call, struct error *error)
{
    struct call_handler handler = call->handler;
    struct request *request = call->request;

    LOG(LOG_DEBUG, "request", "method", request->method, "path", request->path, "result",
        error ? "failed" : "ok");
    request->error = error;
    transport_cancel(call);
    handler.finished(handler.context, request);
}

static int response_code(const struct call *call)
{
    long code = 0;

    curl_easy_getinfo(call->transfer.easy, CURLINFO_RESPONSE_CODE, &code);
    return (int)code;
}

static bool is_success(int code)
{
    return code / 100 == 2;
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct call *call = context;
    size_t length = size * count;

    if (call->handler.received && is_success(response_code(call))) {
        call->ended_by_handler = !call->handler.received(call->handler.context, bytes, length);
        return call->ended_by_handler ? 0 : length;
    }
    if (call->request->response.length + length > RESPONSE_LIMIT)
        return 0;
    buffer_add(&call->request->response, bytes, length);
    return length;
}

/* Warning: 299 - "TEXT", with a backslash before each quote and backslash in the text. */
static size_t receive_header(char *bytes, size_t size, size_t count, void *context)
{
    static const char prefix[] = "warning: 299 ";
    struct request *request = context;
    const char *end = bytes + size * count;
    const char *at = memchr(bytes, '"', size * count);
    struct buffer text = {0};

    if (!at || size * count < sizeof prefix || strncasecmp(bytes, prefix, strlen(prefix)) != 0 ||
        request->warnings.count == WARNING_LIMIT)
        return size * count;
    for (at++; at < end && *at != '"'; at++) {
        at += *at == '\\' && at + 1 < end;
        buffer_add(&text, at, 1);
    }
    list_add(&request->warnings, buffer_take(&text));
    return size * count;
}

/* After how long to send the same request again, or -1 for not at all. */
static int64_t resend_delay_ms(struct call *call, int code)
{
    curl_off_t seconds = 0;

    if (code == HTTP_UNAUTHORIZED) {
        bool first_refusal = !call->renewed_credentials;

        credentials_reject(endpoint_credentials(call->transport->endpoint), call->sent_ms);
        call->renewed_credentials = true;
        return first_refusal ? 0 : -1;
    }
    if (is_probe(call) || (code != HTTP_TOO_MANY_REQUESTS && code < HTTP_SERVER_ERROR))
        return -1;
    curl_easy_getinfo(call->transfer.easy, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds <= 0 || seconds > (call->deadline.due_ms - clock_steady_ms()) / SECOND_MS)
        return -1;
    return call->retries++ < RETRY_AFTER_LIMIT ? seconds * SECOND_MS : -1;
}

static void fail_unanswered(struct call *call, CURLcode result)
{
    note_failure(call, false);
    finish(call, error_of_kind(ERROR_NO_ANSWER, "cannot reach the API server: %s",
                               text_or(call->failure, curl_easy_strerror(result))));
}

static void transfer_finished(void *context, CURLcode result)
{
    struct call *call = context;
    struct request *request = call->request;

    meter(call, response_code(call));
    if (result != CURLE_OK && !call->ended_by_handler) {
        fail_unanswered(call, result);
        return;
    }
    request->code = response_code(call);
    if (request->code == HTTP_TOO_MANY_REQUESTS && call->handler.throttled)
        call->handler.throttled(call->handler.context);
    if (request->code >= HTTP_SERVER_ERROR || request->code == HTTP_UNAUTHORIZED)
        note_failure(call, true);

    int64_t delay_ms = resend_delay_ms(call, request->code);
    if (delay_ms >= 0) {
        drop_transfer(call);
        buffer_done(&request->response);
        list_free_all(&request->warnings);
        loop_arm(call->transport->loop, &call->resend, delay_ms);
    } else if (is_success(request->code)) {
        finish(call, NULL);
    } else {
        finish(call, api_error_from_response(request->code, buffer_text(&request->response),
                                             request->response.length));
    }
}

static void add_header(struct call *call, const char *name, const char *value)
{
    if (!value)
        return;

    OWNED(free) char *line = text_format("%s: %s", name, value);
    OWNED(free) char *safe = text_one_line(line, strlen(line));
    call->headers = must_allocate(curl_slist_append(call->headers, safe));
}

static void set_options(struct call *call, CURL *easy)
{
    const struct request *request = call->request;

    add_header(call, "Accept", accepted_media[request->detail]);
    add_header(call, "Content-Type", request->content_type);
    add_header(call, "Impersonate-User", request->user);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, FIELD_MANAGER "/" EVENKEEL_VERSION);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body)
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, receive_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, request);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, call->failure);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise, to end a request blocks the I/O thread until its DNS lookup has returned. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)(16 * KIB));

    /* A fleet has hundreds of watches, and each would keep 16 KiB. */
    if (call->handler.received && transport_is_remote(call->transport))
        curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)(2 * KIB));
}

static void send_call(void *context)
{
    struct call *call = context;
    struct transport *transport = call->transport;

    if (transport_is_closed(transport)) {
        finish(call, error_of_kind(ERROR_NO_ANSWER, "shutting down"));
        return;
    }
    if (transport->reach == REACH_DOWN && !is_probe(call)) {
        finish(call, error_of_kind(ERROR_NO_ANSWER, "%s", transport->why_down));
        return;
    }
    renewal_start_if_due(transport);
    if (renewal_holds_calls(transport)) {
        /* The wait is not the server's fault, and the plugin has a limit of its own. */
        loop_disarm(transport->loop, &call->deadline);
        call->is_held = true;
        return;
    }
    call->transfer = (struct transfer){must_allocate(curl_easy_init()), transfer_finished, call};
    endpoint_prepare(transport->endpoint, call->request->path, call->transfer.easy, &call->headers);
    set_options(call, call->transfer.easy);
    call->connection = is_probe(call) ? transport->liveness.probed_connection
                                      : connection_with_room(&transport->connections);
    connection_attach(call->connection, call->transfer.easy);
    call->sent_ms = clock_steady_ms();
    loop_add_transfer(transport->loop, &call->transfer);
}

/* Our own timer: libcurl's does not run for a request that is waiting for a connection. */
static void time_out(void *context)
{
    struct call *call = context;

    if (call->transfer.easy)
        meter(call, 0);
    liveness_note_timeout(call->connection);
    note_failure(call, false);
    finish(call, error_of_kind(ERROR_NO_ANSWER, "the API server did not answer within %s",
                               duration_text(call->request->timeout_ms).text));
}

struct call *transport_start(struct transport *transport, struct request *request,
                             struct call_handler handler)
{
    struct call *call = xcalloc(1, sizeof *call);

    call->transport = transport;
    call->request = request;
    call->handler = handler;
    call->deadline = (struct timer){.fire = time_out, .context = call};
    call->resend = (struct timer){.fire = send_call, .context = call};
    DL_APPEND(transport->calls, call);
    loop_arm(transport->loop, &call->deadline, request->timeout_ms);
    loop_arm(transport->loop, &call->resend, 0);
    return call;
}

void transport_send_held_calls(struct transport *transport)
{
    struct call *call = NULL;

    DL_FOREACH (transport->calls, call) {
        if (!call->is_held)
            continue;
        call->is_held = false;
        loop_arm(transport->loop, &call->deadline, call->request->timeout_ms);
        loop_arm(transport->loop, &call->resend, 0);
    }
}

void transport_fail_calls(struct transport *transport, const char *why)
{
    while (transport->calls)
        finish(transport->calls, error_of_kind(ERROR_NO_ANSWER, "%s", why));
}
