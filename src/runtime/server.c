#include "evenkeel/runtime/server.h"

#include "evenkeel/base/metrics.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/thread.h"
#include "evenkeel/base/websockets.h"

#include <errno.h>
#include <libwebsockets.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROTOCOL "probes"
#define CONNECTION_LIMIT 2048

/* So that idle connections cannot crowd out a probe for long. */
#define REQUEST_PATIENCE_SECONDS 3

#define PIECE_SIZE (16 * KIB)
#define METRICS_MEDIA "text/plain; version=0.0.4; charset=utf-8"

DEFINE_OWNED(struct addrinfo, freeaddrinfo)

struct server {
    struct probes probes;
    struct lws_context *context;
    pthread_t thread;
    atomic_bool stopping;
};

/* One per connection, zeroed by libwebsockets. */
struct response {
    char *body;
    size_t length;
    size_t sent;
};

static int listen_at(const struct addrinfo *address)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int yes = 1;
    int no = 0;

    if (descriptor < 0)
        return -1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
    if (bind(descriptor, address->ai_addr, address->ai_addrlen) == 0 &&
        listen(descriptor, CONNECTION_LIMIT) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}

static struct error *listen_on(const char *host, const char *port, int *descriptor)
{
    OWNED(freeaddrinfo) struct addrinfo *found = NULL;
    int failure = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);

    if (failure)
        return error_new("%s", gai_strerror(failure));
    *descriptor = listen_at(found);
    return *descriptor < 0 ? error_new("%s", strerror(errno)) : NULL;
}

/* Not left to libwebsockets, which meets an address that it cannot bind by retrying in silence. */
static struct error *open_listener(const char *address, int *descriptor)
{
    const char *colon = strrchr(address, ':');
    char *end = NULL;
    long port = colon ? strtol(colon + 1, &end, 10) : 0;

    if (port < 1 || port > UINT16_MAX || *end)
        return error_new("expected ADDRESS:PORT, such as 127.0.0.1:8080 or :8080");

    size_t bracket = address[0] == '[' && colon[-1] == ']' ? 1 : 0;
    OWNED(free)
    char *host = text_copy_n(address + bracket, (size_t)(colon - address) - 2 * bracket);
    if (*host)
        return listen_on(host, colon + 1, descriptor);

    OWNED(error_free) struct error *without_ipv6 = listen_on("::", colon + 1, descriptor);
    return without_ipv6 ? listen_on("0.0.0.0", colon + 1, descriptor) : NULL;
}

static unsigned answer_probe(const char *trouble, char **body)
{
    *body = text_format("%s\n", text_or(trouble, "ok"));
    return trouble ? HTTP_STATUS_SERVICE_UNAVAILABLE : HTTP_STATUS_OK;
}

static unsigned answer(const struct probes *probes, const char *path, char **body)
{
    if (text_equal(path, "/healthz"))
        return answer_probe(probes->health(probes->context), body);
    if (text_equal(path, "/readyz"))
        return answer_probe(probes->readiness(probes->context), body);
    if (text_equal(path, "/metrics")) {
        *body = metrics_render();
        return HTTP_STATUS_OK;
    }
    *body = text_copy("there are /healthz, /readyz and /metrics\n");
    return HTTP_STATUS_NOT_FOUND;
}

static int send_head(struct lws *connection, struct response *response, const char *path)
{
    const struct server *server = lws_context_user(lws_get_context(connection));
    unsigned char head[LWS_PRE + 512];
    unsigned char *start = head + LWS_PRE;
    unsigned char *at = start;
    unsigned char *end = head + sizeof head;

    if (lws_hdr_total_length(connection, WSI_TOKEN_GET_URI) == 0) {
        lws_return_http_status(connection, HTTP_STATUS_METHOD_NOT_ALLOWED, NULL);
        return -1;
    }
    free(response->body);

    unsigned code = answer(&server->probes, path, &response->body);
    response->length = strlen(response->body);
    response->sent = 0;
    if (lws_add_http_common_headers(connection, code, METRICS_MEDIA, response->length, &at, end) ||
        lws_finalize_write_http_header(connection, start, &at, end))
        return -1;
    lws_callback_on_writable(connection);
    return 0;
}

static int send_piece(struct lws *connection, struct response *response)
{
    unsigned char piece[LWS_PRE + PIECE_SIZE];
    size_t length = MIN(PIECE_SIZE, response->length - response->sent);
    bool last = response->sent + length == response->length;

    if (!response->body)
        return 0;
    memcpy(piece + LWS_PRE, response->body + response->sent, length);
    response->sent += length;
    if (lws_write(connection, piece + LWS_PRE, length,
                  last ? LWS_WRITE_HTTP_FINAL : LWS_WRITE_HTTP) < 0)
        return -1;
    if (!last) {
        lws_callback_on_writable(connection);
        return 0;
    }
    free(TAKE(response->body));
    return lws_http_transaction_completed(connection) ? -1 : 0;
}

static void accept_connection(struct lws *listener)
{
    int descriptor = accept4(lws_get_socket_fd(listener), NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (descriptor >= 0)
        lws_adopt_socket_vhost(lws_get_vhost(listener), descriptor);
}

static int on_event(struct lws *connection, enum lws_callback_reasons reason, void *user, void *in,
                    size_t length)
{
    struct response *response = user;

    (void)length;
    switch (reason) {
    case LWS_CALLBACK_RAW_RX_FILE:
        accept_connection(connection);
        return 0;
    case LWS_CALLBACK_HTTP:
        return send_head(connection, response, in);
    case LWS_CALLBACK_HTTP_WRITEABLE:
        return send_piece(connection, response);
    case LWS_CALLBACK_FILTER_PROTOCOL_CONNECTION:
        return -1; /* an upgrade to WebSocket */
    case LWS_CALLBACK_CLOSED_HTTP:
    case LWS_CALLBACK_HTTP_DROP_PROTOCOL:
        if (response)
            free(TAKE(response->body));
        return 0;
    default:
        return 0;
    }
}

static void *serve(void *context)
{
    struct server *server = context;

    while (!server->stopping && lws_service(server->context, 0) >= 0)
        continue;
    return NULL;
}

struct error *server_start(const char *address, struct probes probes, struct server **out)
{
    static const struct lws_protocols protocols[] = {
        {.name = PROTOCOL, .callback = on_event, .per_session_data_size = sizeof(struct response)},
        {0},
    };
    lws_sock_file_fd_type listener = {0};

    TRY(error_wrap(open_listener(address, &listener.filefd), "cannot listen on %s", address));

    struct server *server = xcalloc(1, sizeof *server);
    struct lws_context_creation_info settings = {
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        .fd_limit_per_thread = CONNECTION_LIMIT, /* or it makes room for the process's limit */
        .timeout_secs_ah_idle = REQUEST_PATIENCE_SECONDS,
        .user = server,
    };
    server->probes = probes;
    server->context = websockets_new(&settings);
    must_allocate(lws_adopt_descriptor_vhost(lws_get_vhost_by_name(server->context, "default"),
                                             LWS_ADOPT_RAW_FILE_DESC, listener, PROTOCOL, NULL));
    server->thread = thread_start(serve, server);
    *out = server;
    return NULL;
}

void server_stop(struct server *server)
{
    if (!server)
        return;
    server->stopping = true;
    lws_cancel_service(server->context);
    pthread_join(server->thread, NULL);
    websockets_free(server->context);
    free(server);
}
