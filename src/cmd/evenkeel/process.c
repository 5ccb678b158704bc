#include "process.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/error.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/controller/stack/operator.h"
#include "evenkeel/controller/stackset/operator.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/client.h"
#include "evenkeel/kube/config.h"
#include "evenkeel/kube/lease.h"
#include "evenkeel/kube/request.h"
#include "evenkeel/kube/resource.h"
#include "evenkeel/kube/transport.h"
#include "evenkeel/runtime/server.h"
#include "evenkeel/version.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define LEASE_NAME "evenkeel"

/* Outside a Pod it contends with those that the manifests install. */
#define USUAL_NAMESPACE "evenkeel-system"

/* For the passes under way to end. The ledger makes it safe to cut them short. */
#define GRACE_MS (2 * SECOND_MS)

/* How the lease's thread wakes the main one. */
#define SIGNAL_LEASE SIGUSR1

/* How often freed memory is given back, and after how much work that is worth it. */
#define TIDY_SECONDS 2
#define TIDY_AFTER_CLOCKS (CLOCKS_PER_SEC / 100)

struct process {
    const struct options *options;
    sigset_t signals;
    struct transport *transport;
    struct lease *lease;
    struct nats *nats;
    clock_t tidied_at;

    struct lock lock; /* for what the probes look at */
    struct stack_operator *stacks;
    const char *why_not_ready; /* without `stacks`; NULL for a standby */
};

static void set_phase(struct process *process, struct stack_operator *stacks,
                      const char *why_not_ready)
{
    LOCK(&process->lock);

    process->stacks = stacks;
    process->why_not_ready = why_not_ready;
}

/* An API server that is down does not count: a restart would not bring it back. */
static const char *health(void *context)
{
    const struct process *process = context;

    return transport_is_stuck(process->transport) ? "the I/O thread is stuck" : NULL;
}

/* A standby is ready, or else a rolling update of the operator would never end. */
static const char *readiness(void *context)
{
    struct process *process = context;
    LOCK(&process->lock);

    if (!process->stacks)
        return process->why_not_ready;
    return stack_operator_is_ready(process->stacks) ? NULL : "the Stacks have not been listed";
}

/* The watches retry in near silence, so the usual first mistakes are named here. */
static void check_connection(struct transport *transport)
{
    OWNED(free) char *path = resource_path(&resource_stacks, NULL, NULL);
    struct request *request = request_new("GET", path, DETAIL_METADATA_LIST);

    request_add_query(request, "limit", "1");
    request->timeout_ms = GRACE_MS;

    OWNED(error_free)
    struct error *error = client_run((struct client){.transport = transport}, request, NULL);
    if (api_is_not_found(error))
        LOG(LOG_WARN, "waiting for the Stack CRD: install it with kubectl apply -f crds");
    else if (error)
        LOG(LOG_WARN, "cannot list Stacks, will keep trying", "error", error->message);
}

static void lease_renewed(void *transport, int64_t safe_until_ms)
{
    transport_expire_at(transport, safe_until_ms);
}

static void lease_changed(void *transport)
{
    (void)transport;
    kill(getpid(), SIGNAL_LEASE);
}

static void lease_restored(void *transport)
{
    transport_note_restore(transport);
}

static struct error *start_lease(struct process *process)
{
    struct lease_handler handler = {lease_renewed, lease_changed, lease_restored,
                                    process->transport};
    struct kube_config *config = NULL;
    struct transport *transport = NULL;

    TRY(kube_config_load(process->options->kubeconfig, process->options->context, &config));

    OWNED(free)
    char *namespace =
        text_copy(text_or(config->in_pod ? config->namespace : NULL, USUAL_NAMESPACE));
    TRY(transport_new(config, &transport));
    set_phase(process, NULL, "the Lease has not been read");
    process->lease = lease_start(transport, namespace, LEASE_NAME, handler);
    return NULL;
}

/* malloc() keeps what an install has used, unless it lies at the very end of the heap. */
static void give_back_memory(struct process *process)
{
    if (clock() - process->tidied_at < TIDY_AFTER_CLOCKS)
        return;
    malloc_trim(0);
    process->tidied_at = clock();
}

/* False for a signal to stop. */
static bool await_news(struct process *process)
{
    const struct timespec period = {.tv_sec = TIDY_SECONDS};
    int received = 0;

    while ((received = sigtimedwait(&process->signals, NULL, &period)) < 0)
        give_back_memory(process);
    return received == SIGNAL_LEASE;
}

static bool await_leadership(struct process *process)
{
    while (process->lease && lease_state(process->lease) < LEASE_LEADING) {
        if (!await_news(process))
            return false;
        if (lease_state(process->lease) == LEASE_STANDING_BY) {
            LOG(LOG_INFO, "standing by", "version", EVENKEEL_VERSION);
            set_phase(process, NULL, NULL);
        }
    }
    return true;
}

static bool has_lost_lease(const struct process *process)
{
    return process->lease &&
           (lease_state(process->lease) == LEASE_LOST || transport_is_closed(process->transport));
}

static struct error *lead(struct process *process)
{
    struct stack_operator *stacks =
        stack_operator_start(process->transport, process->nats, process->options->workers);
    struct stack_set_operator *sets = stack_set_operator_start(process->transport);

    set_phase(process, stacks, NULL);
    LOG(LOG_INFO, "started", "version", EVENKEEL_VERSION);
    while (!has_lost_lease(process) && await_news(process))
        continue;

    bool lost = has_lost_lease(process);
    transport_close_after(process->transport, lost ? 0 : GRACE_MS);
    LOG(LOG_INFO, "stopping");
    set_phase(process, NULL, "stopping");
    stack_set_operator_stop(sets);
    stack_operator_stop(stacks);
    return lost ? error_new("lost the Lease") : NULL;
}

/* Before any thread starts, since threads inherit this. */
static void block_signals(sigset_t *signals)
{
    sigemptyset(signals);
    sigaddset(signals, SIGTERM);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGNAL_LEASE);
    pthread_sigmask(SIG_BLOCK, signals, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static struct error *serve_and_work(struct process *process)
{
    const struct options *options = process->options;
    OWNED(server_stop) struct server *server = NULL;

    if (options->listen)
        TRY(server_start(options->listen, (struct probes){health, readiness, process}, &server));
    check_connection(process->transport);
    if (options->leader_elect)
        TRY(start_lease(process));

    struct error *error = await_leadership(process) ? lead(process) : NULL;
    lease_stop(process->lease);
    return error;
}

struct error *process_live(const struct options *options)
{
    struct process process = {options, .lock = LOCK_INITIALIZER(LOCK_PROCESS),
                              .why_not_ready = "starting"};
    struct kube_config *config = NULL;
    OWNED(nats_free) struct nats *nats = NULL;

    block_signals(&process.signals);
    if (options->nats.url)
        TRY(nats_new(&options->nats, &nats));
    process.nats = nats;
    TRY(kube_config_load(options->kubeconfig, options->context, &config));
    TRY(transport_new(config, &process.transport));

    struct error *error = serve_and_work(&process);
    transport_free(process.transport);
    return error;
}
