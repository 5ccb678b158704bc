/* Opens and closes the transport, and answers other threads' questions about it. */
#include "transport_state.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/metrics.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"

#define HEARTBEAT_MS MIN(2 * SECOND_MS, timing_ms(TIMING_CONNECTION_PROBE) / 4 + 1)
#define STUCK_AFTER_MS (2 * MINUTE_MS)

static void close_now(void *context)
{
    struct transport *transport = context;

    transport->closed = true;
    loop_disarm(transport->loop, &transport->heartbeat);
    loop_disarm(transport->loop, &transport->liveness.next_probe);
    loop_disarm(transport->loop, &transport->closing);
    transport_fail_calls(transport, "shutting down");
    renewal_cancel(transport);
}

static void beat(void *context)
{
    struct transport *transport = context;

    transport->last_beat_ms = clock_steady_ms();
    if (transport_is_closed(transport)) {
        close_now(transport);
        return;
    }
    liveness_check(transport);
    loop_arm(transport->loop, &transport->heartbeat, HEARTBEAT_MS);
}

struct error *transport_new_remote(struct kube_config *config, struct remote remote,
                                   struct transport **out)
{
    struct endpoint *endpoint = NULL;

    TRY(endpoint_new(config, &endpoint));

    struct transport *transport = xcalloc(1, sizeof *transport);
    transport->endpoint = endpoint;
    metrics_retain_label("host", endpoint_host(endpoint));
    list_add(&transport->connections, connection_new());
    transport->remote = remote;
    transport->reach = remote.home ? REACH_UNTRIED : REACH_UP;
    transport->expiry_ms = NEVER_MS;
    transport->last_beat_ms = clock_steady_ms();
    transport->heartbeat = (struct timer){.fire = beat, .context = transport};
    transport->closing = (struct timer){.fire = close_now, .context = transport};
    transport->loop = loop_new();
    loop_post(transport->loop, beat, transport);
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
    window_done(&transport->window);
    LIST_FOREACH (struct connection, connection, &transport->connections)
        connection_free(connection);
    list_done(&transport->connections);
    metrics_release_label("host", endpoint_host(transport->endpoint));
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
    struct transport *transport;
    struct access *access;
};

static void copy_access(void *context)
{
    struct access_query *query = context;

    renewal_start_if_due(query->transport);
    endpoint_access(query->transport->endpoint, query->access);
}

struct error *transport_access(struct transport *transport, struct access *access)
{
    struct access_query query = {transport, access};

    if (transport_is_closed(transport))
        return error_of_kind(ERROR_NO_ANSWER, "shutting down");
    loop_call(transport->loop, copy_access, &query);
    return NULL;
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
