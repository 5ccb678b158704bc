#include "evenkeel/kube/exec.h"

#include "evenkeel/base/text.h"
#include "evenkeel/base/thread.h"
#include "evenkeel/base/websockets.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/exec_stream.h"
#include "evenkeel/kube/resource.h"
#include "evenkeel/version.h"

#include <libwebsockets.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SUBPROTOCOLS "v5.channel.k8s.io,v4.channel.k8s.io"
#define HANDSHAKE_BUFFER 32768 /* a token can have several kilobytes */
#define TICK_US 100000

struct session {
    struct client client;
    struct access access;
    struct lws_context *context;
    lws_sorted_usec_list_t tick;
    int64_t deadline_ms;

    int http_code;
    struct exec_stream stream;
    struct error *error;
    bool over;
};

/* Takes over `error`. The first reason counts. */
static int end(struct session *session, struct error *error)
{
    if (session->over)
        error_free(error);
    else
        session->error = error;
    session->over = true;
    lws_cancel_service(session->context);
    return -1;
}

static void on_tick(lws_sorted_usec_list_t *tick)
{
    struct session *session = lws_container_of(tick, struct session, tick);

    if (transport_is_closed(session->client.transport))
        end(session, error_of_kind(ERROR_NO_ANSWER, "shutting down"));
    else if (clock_steady_ms() >= session->deadline_ms)
        end(session, error_new("it did not end within %s", duration_text(EXEC_TIMEOUT_MS).text));
    else
        lws_sul_schedule(session->context, 0, tick, on_tick, TICK_US);
}

static int add_header(struct lws *connection, const char *name, const char *value,
                      unsigned char **at, unsigned char *limit)
{
    return value &&
           lws_add_http_header_by_name(connection, (const unsigned char *)name,
                                       (const unsigned char *)value, (int)strlen(value), at, limit);
}

static int add_headers(struct lws *connection, const struct session *session, unsigned char **at,
                       size_t room)
{
    unsigned char *limit = *at + room;

    return add_header(connection, "Authorization:", session->access.authorization, at, limit) ||
           add_header(connection, "Impersonate-User:", session->client.user, at, limit) ||
           add_header(connection, "User-Agent:", FIELD_MANAGER "/" EVENKEEL_VERSION, at, limit);
}

static int receive(struct lws *connection, struct session *session, const unsigned char *bytes,
                   size_t length)
{
    struct error *error =
        exec_stream_feed(&session->stream, lws_is_first_fragment(connection), bytes, length);

    return error ? end(session, error) : 0;
}

static struct error *refusal(const struct session *session, const char *detail)
{
    if (session->http_code == HTTP_FORBIDDEN)
        return error_of_kind(ERROR_FORBIDDEN, "User \"%s\" needs get and create on pods/exec",
                             text_or(session->client.user, "of the kubeconfig"));
    if (session->http_code != 0)
        return api_error_new(session->http_code, "the API server answered HTTP %d",
                             session->http_code);
    return error_new("cannot connect: %s", text_or(detail, "no reason given"));
}

static int on_event(struct lws *connection, enum lws_callback_reasons reason, void *user, void *in,
                    size_t length)
{
    struct session *session = user;

    switch (reason) {
    case LWS_CALLBACK_CLIENT_APPEND_HANDSHAKE_HEADER:
        return add_headers(connection, session, in, length);
    case LWS_CALLBACK_ESTABLISHED_CLIENT_HTTP:
        session->http_code = (int)lws_http_client_http_response(connection);
        return 0;
    case LWS_CALLBACK_CLIENT_CONNECTION_ERROR:
        return end(session, refusal(session, in));
    case LWS_CALLBACK_CLIENT_RECEIVE:
        return receive(connection, session, in, length);
    case LWS_CALLBACK_CLIENT_CLOSED:
        return end(session, NULL);
    default:
        return 0;
    }
}

/* libwebsockets speaks to HTTP proxies only, and wants "[USER:PASSWORD@]HOST:PORT". */
static struct error *proxy_address(const char *proxy_url, char **address)
{
    if (!proxy_url)
        return NULL;
    if (!text_starts_with(proxy_url, "http://"))
        return error_new("exec needs a proxy-url that starts with http://");
    proxy_url += strlen("http://");
    *address = text_copy_n(proxy_url, strcspn(proxy_url, "/"));
    return NULL;
}

static void converse(struct session *session, const char *path)
{
    const struct access *access = &session->access;
    struct lws_client_connect_info target = {
        .context = session->context,
        .address = access->address,
        .port = access->port,
        .host = access->name,
        .path = path,
        .protocol = SUBPROTOCOLS,
        .alpn = "http/1.1",
        .userdata = session,
        /* The name is checked, by access_new_tls(). A redirect would take the token along. */
        .ssl_connection =
            LCCSCF_HTTP_NO_FOLLOW_REDIRECT |
            (access->tls ? LCCSCF_USE_SSL | LCCSCF_SKIP_SERVER_CERT_HOSTNAME_CHECK : 0),
    };

    on_tick(&session->tick);
    if (!lws_client_connect_via_info(&target))
        end(session, refusal(session, NULL));
    while (!session->over && lws_service(session->context, 0) >= 0)
        continue;
    lws_sul_cancel(&session->tick);
}

static struct error *run_session(struct session *session, const char *path)
{
    static const struct lws_protocols protocols[] = {
        {.name = "v5.channel.k8s.io", .callback = on_event},
        {.name = "v4.channel.k8s.io", .callback = on_event},
        {0},
    };
    OWNED(free) char *proxy = NULL;

    TRY(proxy_address(session->access.proxy_url, &proxy));

    struct lws_context_creation_info settings = {
        .port = CONTEXT_PORT_NO_LISTEN,
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT,
        .provided_client_ssl_ctx = access_new_tls(&session->access),
        .http_proxy_address = proxy,
        .pt_serv_buf_size = HANDSHAKE_BUFFER,
        .fd_limit_per_thread = 8,
        .timeout_secs = (unsigned)(EXEC_TIMEOUT_MS / SECOND_MS) + 1,
    };
    session->context = websockets_new(&settings);
    converse(session, path);
    websockets_free(session->context);
    SSL_CTX_free(settings.provided_client_ssl_ctx);
    return TAKE(session->error);
}

struct error *exec_run(struct client client, struct exec_target target, int *exit_code)
{
    struct session session = {client, .deadline_ms = clock_steady_ms() + EXEC_TIMEOUT_MS};

    thread_assert_may_wait();
    TRY(transport_access(client.transport, &session.access));

    OWNED(free) char *pod = resource_path(&resource_pods, target.namespace, target.pod);
    OWNED(free) char *container = text_url_escape(target.container);
    OWNED(free) char *command = exec_command_query(target.command);
    OWNED(free)
    char *path = text_format("%s%s/exec?stdout=true&stderr=true&container=%s%s",
                             session.access.prefix, pod, container, command);
    struct error *error = run_session(&session, path);

    if (!error)
        error = exec_stream_exit_code(&session.stream, exit_code);
    access_done(&session.access);
    exec_stream_done(&session.stream);
    return error;
}
