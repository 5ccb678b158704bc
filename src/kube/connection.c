#include "connection.h"

#include "evenkeel/base/duration.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

/* Servers allow 100 streams on a connection. The last one is kept for a probe. */
#define CALL_LIMIT 99

/* The kernel finds a peer that is gone, also on a socket that no probe can reach. */
#define KEEPALIVE_IDLE_SECONDS 30L
#define KEEPALIVE_INTERVAL_SECONDS 5L

struct connection *connection_new(void)
{
    struct connection *connection = xcalloc(1, sizeof *connection);

    connection->cache = must_allocate(curl_share_init());
    curl_share_setopt(connection->cache, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
    return connection;
}

void connection_free(struct connection *connection)
{
    if (!connection)
        return;
    curl_share_cleanup(connection->cache);
    list_free_all(&connection->sockets);
    free(connection);
}

struct connection *connection_with_room(struct list *connections)
{
    LIST_FOREACH (struct connection, connection, connections)
        if (connection->calls < CALL_LIMIT)
            return connection;
    list_add(connections, connection_new());
    return connections->items[connections->count - 1];
}

static int note_socket(void *context, curl_socket_t descriptor, curlsocktype purpose)
{
    struct connection *connection = context;
    int *copy = xmalloc(sizeof *copy);

    (void)purpose;
    *copy = descriptor;
    list_add(&connection->sockets, copy);
    return CURL_SOCKOPT_OK;
}

static int close_socket(void *context, curl_socket_t descriptor)
{
    struct connection *connection = context;

    for (size_t i = connection->sockets.count; i-- > 0;)
        if (*(int *)connection->sockets.items[i] == descriptor)
            free(list_remove(&connection->sockets, i));
    return close(descriptor);
}

void connection_attach(struct connection *connection, CURL *easy)
{
    connection->calls++;
    curl_easy_setopt(easy, CURLOPT_SHARE, connection->cache);
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, 1L); /* share the socket that is being opened */
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, note_socket);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, connection);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, connection);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS);
}

void connection_detach(struct connection *connection)
{
    if (connection)
        connection->calls--;
}

/* False for a socket that is still connecting, or that the other side has closed. */
static bool read_silence(int descriptor, int64_t *silence_ms)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;

    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 ||
        info.tcpi_state != TCP_ESTABLISHED)
        return false;
    *silence_ms = info.tcpi_last_data_recv;
    return true;
}

int64_t connection_silence_ms(const struct connection *connection)
{
    int64_t shortest_ms = NEVER_MS;
    int64_t silence_ms = 0;

    LIST_FOREACH (int, descriptor, &connection->sockets)
        if (read_silence(*descriptor, &silence_ms))
            shortest_ms = MIN(shortest_ms, silence_ms);
    return shortest_ms == NEVER_MS ? 0 : shortest_ms;
}

bool connection_cut_silent(struct connection *connection, int64_t silence_ms)
{
    bool any = false;

    LIST_FOREACH (int, descriptor, &connection->sockets) {
        int64_t own_ms = 0;

        read_silence(*descriptor, &own_ms);
        if (own_ms >= silence_ms) {
            shutdown(*descriptor, SHUT_RDWR);
            any = true;
        }
    }
    return any;
}
