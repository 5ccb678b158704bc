/* Finds outages and dead connections. Only a probe decides: any other request may fail because of
 * one tenant's webhook or one aggregated API, and a healthy watch may be silent for minutes.
 *
 * The probe is GET /readyz. Every credential may ask for it, the server never throttles it, and
 * unlike /version it fails when etcd is down. */
#include "transport_state.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/kube/api_error.h"

#define PROBE_AFTER_MS timing_ms(TIMING_CONNECTION_PROBE)

/* Connections after the first are probed less often, to keep an operator at rest quiet. */
#define PROBE_OTHERS_AFTER_MS (4 * PROBE_AFTER_MS)

/* The least time between probes that failed requests set off. A broken webhook can keep the
 * server answering with errors for days. */
#define SPACING_AFTER_NO_ANSWER_MS MIN(SECOND_MS, PROBE_AFTER_MS / 3)
#define SPACING_AFTER_SERVER_ERROR_MS (PROBE_AFTER_MS / 3)

static int64_t probe_timeout_ms(const struct transport *transport)
{
    if (transport_is_remote(transport))
        return timing_ms(TIMING_REMOTE_PROBE_TIMEOUT);
    return MAX(timing_ms(TIMING_CONNECTION_CUT) - PROBE_AFTER_MS, SECOND_MS);
}

/* Why the probe shows an outage, or NULL. A server that fails only other checks than that of etcd,
 * as it does for a while before it shuts down, still serves requests. */
static const char *outage_reason(const struct request *probe)
{
    const char *report = buffer_text(&probe->response);

    if (error_is(probe->error, ERROR_UNAUTHORIZED))
        return "the cluster refuses the kubeconfig's credentials";
    if (text_contains(report, "readyz check failed"))
        return text_contains(report, "[-]etcd failed") ? "the API server cannot reach etcd" : NULL;
    if (error_is(probe->error, ERROR_NO_ANSWER) || error_is(probe->error, ERROR_SERVER))
        return probe->error->message;
    return NULL;
}

static bool cut_silent_sockets(struct transport *transport, int64_t silence_ms)
{
    bool any = false;

    LIST_FOREACH (struct connection, connection, &transport->connections)
        any |= connection_cut_silent(connection, silence_ms);
    return any;
}

static void update_reach(struct transport *transport, const char *why_down)
{
    enum reach before = transport->reach;

    /* The first reason stands, or the status would change with each probe's wording. */
    if (why_down && before != REACH_DOWN)
        text_replace(&transport->why_down, text_copy(why_down));
    transport->reach = why_down ? REACH_DOWN : REACH_UP;
    if (why_down) {
        transport_fail_calls(transport, transport->why_down);
        cut_silent_sockets(transport, 0);
    }
    if (transport->reach != before)
        transport->remote.reach_changed(transport->remote.context);
}

static void judge_probe(struct transport *transport, const struct request *probe)
{
    const char *why_down = outage_reason(probe);

    if (why_down)
        transport->last_outage_ms = clock_steady_ms();
    if (why_down && !transport->liveness.is_in_outage && !transport_is_remote(transport))
        LOG(LOG_WARN, "the API server is unavailable", "error", why_down);
    transport->liveness.is_in_outage = why_down != NULL;
    if (error_is(probe->error, ERROR_NO_ANSWER) && cut_silent_sockets(transport, probe->timeout_ms))
        LOG(LOG_WARN, "cut a silent connection to the API server");
    if (transport_is_remote(transport))
        update_reach(transport, why_down);
}

static void probe_finished(void *context, struct request *request)
{
    struct transport *transport = context;

    if (!transport_is_closed(transport))
        judge_probe(transport, request);
    request_free(TAKE(transport->liveness.probe));
}

static void send_probe(void *context)
{
    struct transport *transport = context;
    struct liveness *liveness = &transport->liveness;

    liveness->probed_ms = clock_steady_ms();
    liveness->probe = request_new("GET", "/readyz", DETAIL_FULL);
    liveness->probe->timeout_ms = probe_timeout_ms(transport);
    transport_start(transport, liveness->probe,
                    (struct call_handler){.finished = probe_finished, .context = transport});
}

static void schedule_probe(struct transport *transport, struct connection *connection,
                           int64_t spacing_ms)
{
    struct liveness *liveness = &transport->liveness;
    int64_t due_ms = liveness->probed_ms + spacing_ms;

    if (liveness->probe || transport_is_closed(transport) ||
        (liveness->next_probe.due_ms != 0 && liveness->next_probe.due_ms <= due_ms))
        return;
    liveness->probed_connection = connection ? connection : transport->connections.items[0];
    liveness->next_probe.fire = send_probe;
    liveness->next_probe.context = transport;
    loop_arm(transport->loop, &liveness->next_probe, due_ms - clock_steady_ms());
}

void liveness_note_failure(struct transport *transport, struct connection *connection,
                           bool was_answered)
{
    if (!transport->liveness.is_in_outage)
        schedule_probe(transport, connection,
                       was_answered ? SPACING_AFTER_SERVER_ERROR_MS : SPACING_AFTER_NO_ANSWER_MS);
}

/* A probe reaches only one socket of an HTTP/1.1 pool, and may open a new one. So a request that
 * has timed out is the only sign that the pool's older sockets are dead. */
void liveness_note_timeout(struct connection *connection)
{
    if (connection && connection->sockets.count > 1 &&
        connection_cut_silent(connection, timing_ms(TIMING_CONNECTION_CUT)))
        LOG(LOG_WARN, "cut a silent connection to the API server");
}

static void close_unused_connections(struct transport *transport)
{
    struct list *connections = &transport->connections;

    for (size_t i = connections->count; i-- > 1;) {
        struct connection *connection = connections->items[i];
        int64_t silence_ms = connection_silence_ms(connection);

        if (connection->calls == 0 && (silence_ms == 0 || silence_ms >= PROBE_AFTER_MS))
            connection_free(list_remove(connections, i));
    }
}

void liveness_check(struct transport *transport)
{
    const struct liveness *liveness = &transport->liveness;
    int64_t limit_ms = PROBE_AFTER_MS;

    if (liveness->probe || liveness->next_probe.due_ms != 0)
        return;
    close_unused_connections(transport);
    if (liveness->is_in_outage || transport->reach == REACH_UNTRIED) {
        schedule_probe(transport, NULL, 0);
        return;
    }
    LIST_FOREACH (struct connection, connection, &transport->connections) {
        if (connection_silence_ms(connection) >= limit_ms) {
            schedule_probe(transport, connection, 0);
            return;
        }
        limit_ms = PROBE_OTHERS_AFTER_MS;
    }
}
