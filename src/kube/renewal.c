/* Renews a transport's credentials. An exec plugin runs on a thread of its own, while requests go
 * on with the old credentials for as long as the server takes them. */
#include "transport_state.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/thread.h"
#include "evenkeel/kube/credential_plugin.h"

static void obtain(struct transport *transport)
{
    struct renewal *renewal = &transport->renewal;

    renewal->error = credentials_obtain(endpoint_config(transport->endpoint),
                                        &renewal->is_cancelled, &renewal->fresh);
}

static void adopt(struct transport *transport)
{
    struct renewal *renewal = &transport->renewal;

    credentials_replace(endpoint_credentials(transport->endpoint), &renewal->fresh, renewal->error);
    error_replace(&renewal->error, NULL);
}

static void plugin_finished(void *context)
{
    struct transport *transport = context;

    if (!transport->renewal.is_running)
        return;
    pthread_join(transport->renewal.thread, NULL);
    transport->renewal.is_running = false;
    adopt(transport);
    transport_send_held_calls(transport);
}

static void *run_plugin(void *context)
{
    struct transport *transport = context;

    obtain(transport);
    loop_post(transport->loop, plugin_finished, transport);
    return NULL;
}

void renewal_start_if_due(struct transport *transport)
{
    struct renewal *renewal = &transport->renewal;

    if (renewal->is_running || transport_is_closed(transport) ||
        clock_steady_ms() < endpoint_credentials(transport->endpoint)->stale_at_ms)
        return;
    if (credentials_need_plugin(endpoint_config(transport->endpoint))) {
        renewal->is_running = true;
        renewal->thread = thread_start(run_plugin, transport);
    } else {
        obtain(transport);
        adopt(transport);
    }
}

/* A command waits for a login, so that it does not end in the middle of one. */
bool renewal_holds_calls(struct transport *transport)
{
    return transport->renewal.is_running &&
           (endpoint_credentials(transport->endpoint)->is_refused ||
            credential_plugin_may_log_in());
}

void renewal_cancel(struct transport *transport)
{
    struct renewal *renewal = &transport->renewal;

    if (!renewal->is_running)
        return;
    renewal->is_cancelled = true;
    pthread_join(renewal->thread, NULL);
    renewal->is_running = false;
    credentials_done(&renewal->fresh);
    error_replace(&renewal->error, NULL);
}
