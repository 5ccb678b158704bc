#include "evenkeel/kube/transport.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/metrics.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/endpoint.h"
#include "evenkeel/version.h"

#include <stdatomic.h>
#include <string.h>
#include <utlist.h>

#define RESPONSE_LIMIT (256 * MIB)
#define CONNECT_TIMEOUT_MS (10 * SECOND_MS)
#define RETRY_AFTER_LIMIT 10

/* libcurl sends no HTTP/2 pings, and keeps a dead connection in its pool. So silence is met with
 * a small request, and a connection that stays silent is cut. A spare connection that is only
 * quiet may be cut too, which costs its watches nothing but a new request. */
#define LIVENESS_PERIOD_MS (2 * SECOND_MS)
#define PROBE_AFTER_MS (15 * SECOND_MS)
#define CUT_AFTER_MS (32 * SECOND_MS)

#define REMOTE_PROBE_TIMEOUT_MS (10 * SECOND_MS)

/* Longer than an exec plugin may take, which runs on the I/O thread. */
#define STUCK_AFTER_MS (2 * MINUTE_MS)

static const struct metric requests_metric = {"rest_client_requests_total", METRIC_COUNTER,
                                              "Requests to the API server, by their answer."};
static const struct metric duration_metric = {"rest_client_request_duration_seconds",
                                              METRIC_HISTOGRAM,
                                              "How long requests other than watches took."};

struct transport {
    struct loop *loop;
    struct endpoint *endpoint;
    struct call *calls;
    struct timer liveness;
    struct request *probe; /* while one is in flight */
    struct timer closing;
    _Atomic int64_t close_delay_ms;
    _Atomic bool closed;
    _Atomic int64_t expiry_ms;
    _Atomic int64_t last_beat_ms;
    _Atomic int64_t last_outage_ms;

    struct window window;

    struct remote remote;
    _Atomic enum reach reach;
    char *why_down;
};

struct call {
    struct transport *transport;
    struct request *request;
    struct call_handler handler;
    struct transfer transfer;
    struct curl_slist *headers;
    char failure[CURL_ERROR_SIZE];
    struct timer deadline;
    struct timer resend;
    int64_t sent_ms;
    unsigned retries;
    bool renewed_credentials;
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

static void send_probe(struct transport *transport);

static void drop_transfer(struct call *call)
{
    if (call->transfer.easy)
        loop_remove_transfer(call->transport->loop, &call->transfer);
    curl_easy_cleanup(TAKE(call->transfer.easy));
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

    /* One failure says little: it may be a webhook or an aggregated API that hangs. */
    if (transport_is_remote(call->transport) && call->transport->reach == REACH_UP &&
        (api_is_unreachable(error) || request->code > HTTP_SERVER_ERROR))
        send_probe(call->transport);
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

/* After how long to send the same request again, or -1 for not at all. */
static int64_t resend_delay_ms(struct call *call, int code)
{
    curl_off_t seconds = 0;

    if (code == HTTP_UNAUTHORIZED) {
        bool first_refusal = !call->renewed_credentials;

        endpoint_reject_credentials(call->transport->endpoint, call->sent_ms);
        call->renewed_credentials = true;
        return first_refusal ? 0 : -1;
    }
    if (code != HTTP_TOO_MANY_REQUESTS && code < HTTP_SERVER_ERROR)
        return -1;
    curl_easy_getinfo(call->transfer.easy, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds <= 0 || seconds > (call->deadline.due_ms - clock_steady_ms()) / SECOND_MS)
        return -1;
    return call->retries++ < RETRY_AFTER_LIMIT ? seconds * SECOND_MS : -1;
}

static void fail_unanswered(struct call *call, CURLcode result)
{
    /* A stream that breaks once it flows is everyday life behind a load balancer. */
    if (!call->handler.received || response_code(call) == 0)
        call->transport->last_outage_ms = clock_steady_ms();
    finish(call, error_with_code(API_NO_ANSWER, "cannot reach the API server: %s",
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
    window_hear(&call->transport->window, request->code == HTTP_TOO_MANY_REQUESTS,
                clock_steady_ms());

    /* The core API is never handed on to another server, so this is a load balancer's answer. */
    if (request->code > HTTP_SERVER_ERROR && text_starts_with(request->path, "/api/"))
        call->transport->last_outage_ms = clock_steady_ms();

    int64_t delay_ms = resend_delay_ms(call, request->code);
    if (delay_ms >= 0) {
        drop_transfer(call);
        buffer_done(&request->response);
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
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, call->failure);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, 1L); /* share the connection that is being opened */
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
        finish(call, error_with_code(API_NO_ANSWER, "shutting down"));
        return;
    }
    if (transport->reach == REACH_DOWN && call->request != transport->probe) {
        finish(call, error_with_code(API_NO_ANSWER, "%s", transport->why_down));
        return;
    }
    call->transfer = (struct transfer){must_allocate(curl_easy_init()), transfer_finished, call};

    struct error *error = endpoint_prepare(transport->endpoint, call->request->path,
                                           call->transfer.easy, &call->headers);
    if (error) {
        error->code = API_NO_ANSWER;
        finish(call, error);
        return;
    }
    set_options(call, call->transfer.easy);
    call->sent_ms = clock_steady_ms();
    loop_add_transfer(transport->loop, &call->transfer);
}

/* Our own timer: libcurl's does not run for a request that is waiting for a connection. */
static void time_out(void *context)
{
    struct call *call = context;

    if (call->transfer.easy)
        meter(call, 0);
    finish(call, error_with_code(API_NO_ANSWER, "the API server did not answer within %s",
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

static void judge_reach(struct transport *transport, const struct error *error)
{
    bool is_down = error && (error->code == API_NO_ANSWER || error->code == HTTP_UNAUTHORIZED ||
                             error->code >= HTTP_SERVER_ERROR);
    enum reach before = transport->reach;

    /* The first reason stands, or the status would churn with each probe's wording. */
    if (is_down && before != REACH_DOWN)
        text_replace(&transport->why_down,
                     error->code == HTTP_UNAUTHORIZED
                         ? text_copy("the cluster refuses the kubeconfig's credentials")
                         : text_copy(error->message));
    transport->reach = is_down ? REACH_DOWN : REACH_UP;
    if (is_down) {
        transport->last_outage_ms = clock_steady_ms();
        while (transport->calls)
            finish(transport->calls, error_with_code(API_NO_ANSWER, "%s", transport->why_down));
        endpoint_cut_silent(transport->endpoint, 0);
    }
    if (transport->reach != before)
        transport->remote.reach_changed(transport->remote.context);
}

static void probe_finished(void *context, struct request *request)
{
    struct transport *transport = context;

    if (transport_is_remote(transport) && !transport_is_closed(transport))
        judge_reach(transport, request->error);
    request_free(request);
    transport->probe = NULL;
}

static void send_probe(struct transport *transport)
{
    if (transport->probe || transport_is_closed(transport))
        return;
    transport->probe = request_new("GET", "/version", DETAIL_FULL);
    if (transport_is_remote(transport))
        transport->probe->timeout_ms = REMOTE_PROBE_TIMEOUT_MS;
    transport_start(transport, transport->probe,
                    (struct call_handler){.finished = probe_finished, .context = transport});
}

static void close_now(void *context)
{
    struct transport *transport = context;

    transport->closed = true;
    loop_disarm(transport->loop, &transport->liveness);
    loop_disarm(transport->loop, &transport->closing);
    while (transport->calls)
        finish(transport->calls, error_with_code(API_NO_ANSWER, "shutting down"));
}

static void check_liveness(void *context)
{
    struct transport *transport = context;

    transport->last_beat_ms = clock_steady_ms();
    if (transport_is_closed(transport)) {
        close_now(transport);
        return;
    }
    if (endpoint_cut_silent(transport->endpoint, CUT_AFTER_MS) && transport->probe)
        LOG(LOG_WARN, "cut a silent connection to the API server");
    if (transport->reach != REACH_UP ||
        endpoint_longest_silence_ms(transport->endpoint) >= PROBE_AFTER_MS)
        send_probe(transport);
    loop_arm(transport->loop, &transport->liveness, LIVENESS_PERIOD_MS);
}

struct error *transport_new_remote(struct kube_config *config, struct remote remote,
                                   struct transport **out)
{
    struct endpoint *endpoint = NULL;

    TRY(endpoint_new(config, &endpoint));

    struct transport *transport = xcalloc(1, sizeof *transport);
    transport->endpoint = endpoint;
    transport->remote = remote;
    transport->reach = remote.home ? REACH_UNTRIED : REACH_UP;
    transport->expiry_ms = NEVER_MS;
    transport->last_beat_ms = clock_steady_ms();
    transport->liveness = (struct timer){.fire = check_liveness, .context = transport};
    transport->closing = (struct timer){.fire = close_now, .context = transport};
    transport->loop = loop_new();
    loop_post(transport->loop, check_liveness, transport);
    *out = transport;
    return NULL;
}

struct error *transport_new(struct kube_config *config, struct transport **out)
{
    return transport_new_remote(config, (struct remote){0}, out);
}

bool transport_is_remote(const struct transport *transport)
{
    return transport->remote.home != NULL;
}

struct reach_query {
    const struct transport *transport;
    char **why;
};

static void copy_reason(void *context)
{
    const struct reach_query *query = context;

    *query->why = text_copy(query->transport->why_down);
}

enum reach transport_reach(struct transport *transport, char **why)
{
    enum reach reach = transport->reach;

    if (reach == REACH_DOWN)
        loop_call(transport->loop, copy_reason, &(struct reach_query){transport, why});
    return reach;
}

void transport_free(struct transport *transport)
{
    if (!transport)
        return;
    loop_call(transport->loop, close_now, transport);
    loop_free(transport->loop);
    endpoint_free(transport->endpoint);
    free(transport->why_down);
    free(transport);
}

static void arm_closing(void *context)
{
    struct transport *transport = context;

    loop_arm(transport->loop, &transport->closing, transport->close_delay_ms);
}

void transport_close_after(struct transport *transport, int64_t delay_ms)
{
    transport->close_delay_ms = delay_ms;
    loop_call(transport->loop, arm_closing, transport);
}

void transport_expire_at(struct transport *transport, int64_t steady_ms)
{
    if (!transport_is_closed(transport))
        transport->expiry_ms = steady_ms;
}

bool transport_is_closed(const struct transport *transport)
{
    return transport->closed || clock_steady_ms() >= transport->expiry_ms ||
           (transport->remote.home && transport_is_closed(transport->remote.home));
}

bool transport_is_stuck(const struct transport *transport)
{
    return clock_steady_ms() - transport->last_beat_ms > STUCK_AFTER_MS;
}

struct access_query {
    struct endpoint *endpoint;
    struct access *access;
    struct error *error;
};

static void copy_access(void *context)
{
    struct access_query *query = context;

    query->error = endpoint_access(query->endpoint, query->access);
}

struct error *transport_access(struct transport *transport, struct access *access)
{
    struct access_query query = {transport->endpoint, access, NULL};

    if (transport_is_closed(transport))
        return error_with_code(API_NO_ANSWER, "shutting down");
    loop_call(transport->loop, copy_access, &query);
    return query.error;
}

struct window *transport_window(struct transport *transport)
{
    return &transport->window;
}

struct loop *transport_loop(const struct transport *transport)
{
    return transport->loop;
}

int64_t transport_last_outage_ms(const struct transport *transport)
{
    return transport->last_outage_ms;
}
