#include "evenkeel/kube/lease.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/metrics.h"
#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/thread.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/client.h"
#include "evenkeel/kube/resource.h"
#include "evenkeel/kube/watcher.h"

#include <inttypes.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* 15, 10 and 2 seconds, as in client-go. */
#define DURATION_SECONDS ((timing_ms(TIMING_LEASE_DURATION) + SECOND_MS - 1) / SECOND_MS)
#define RENEW_DEADLINE_MS (timing_ms(TIMING_LEASE_DURATION) * 2 / 3)
#define RETRY_MS (RENEW_DEADLINE_MS / 5)

/* A try is two requests, and one that hangs must leave time for another. */
#define REQUEST_TIMEOUT_MS (2 * RETRY_MS)

/* For giving the Lease up at the end. */
#define RELEASE_TIMEOUT_MS (2 * SECOND_MS)

static const struct resource resource_leases = {"coordination.k8s.io/v1", "Lease", "leases", true,
                                                false};
static const struct metric leading_metric = {"leader_election_master_status", METRIC_GAUGE,
                                             "1 for the leader, 0 for a standby."};

struct lease {
    struct transport *transport;
    char *namespace;
    char *name;
    char *path;
    char *identity;
    struct lease_handler handler;
    pthread_t thread;
    _Atomic enum lease_state state;

    /* The thread's own. Expiry goes by our clock since the record last changed, so that no two
     * clocks have to agree. */
    char *record;
    int64_t record_seen_ms;
    bool is_record_restored; /* it is older than one that was seen before */
    char *acquire_time;      /* of our own term */
    int64_t safe_until_ms;
    char *last_failure;

    struct lock lock;
    pthread_cond_t disturbed;
    bool vacated;
    bool stopping;
};

/* A restarted container keeps its host name, and is another candidate all the same. */
static char *new_identity(void)
{
    char host[256] = "";
    uint64_t salt = 0;

    gethostname(host, sizeof host - 1);
    RAND_bytes((unsigned char *)&salt, sizeof salt);
    return text_format("%s_%016" PRIx64, host, salt);
}

/* A MicroTime has exactly six decimals. */
static char *micro_time_now(void)
{
    int64_t wall_ms = clock_wall_ms();

    return text_format("%.19s.%03d000Z", timestamp_of(wall_ms).text, (int)(wall_ms % SECOND_MS));
}

static bool is_ours(const struct lease *lease, const cJSON *object)
{
    return text_equal(json_string(object, "spec.holderIdentity"), lease->identity);
}

/* `latest` is NULL for a Lease that is yet to be made. */
static cJSON *our_record(const struct lease *lease, const cJSON *latest)
{
    OWNED(free) char *now = micro_time_now();
    cJSON *spec = cJSON_CreateObject();
    bool renewing = is_ours(lease, latest);

    json_set_string(spec, "holderIdentity", lease->identity);
    json_set_integer(spec, "leaseDurationSeconds", DURATION_SECONDS);
    json_set_string(spec, "acquireTime", renewing ? json_string(latest, "spec.acquireTime") : now);
    json_set_string(spec, "renewTime", now);
    json_set_integer(spec, "leaseTransitions",
                     json_integer(latest, "spec.leaseTransitions", -1) + (renewing ? 0 : 1));
    return spec;
}

static bool has_run_out(struct lease *lease, int64_t seconds)
{
    return clock_steady_ms() >= lease->record_seen_ms + MIN(seconds, INT32_MAX) * SECOND_MS;
}

static void note_record(struct lease *lease, const cJSON *object)
{
    const char *version = json_string(object, "metadata.resourceVersion");

    if (text_equal(version, lease->record))
        return;
    lease->is_record_restored =
        resource_version_number(version) < resource_version_number(lease->record);
    text_replace(&lease->record, text_copy(version));
    lease->record_seen_ms = clock_steady_ms();
    if (lease->is_record_restored) {
        LOG(LOG_WARN, "the Lease went back to an older version, so the cluster has been restored");
        lease->handler.restored(lease->handler.context);
    }
}

/* A restore can bring back the record of an earlier holder, which does not end our term. One that
 * was renewed during our term is that of a candidate who has claimed the restored Lease. */
static bool is_from_before_our_term(const struct lease *lease, const cJSON *object)
{
    return lease->state == LEASE_LEADING && lease->is_record_restored &&
           strcmp(text_or(json_string(object, "spec.renewTime"), ""), lease->acquire_time) < 0;
}

static struct error *claim(void *context, const cJSON *latest, cJSON *patch)
{
    struct lease *lease = context;

    note_record(lease, latest);

    /* A restored record may be vacant although a leader is at work. */
    bool vacant =
        text_is_empty(json_string(latest, "spec.holderIdentity")) && !lease->is_record_restored;
    if (vacant || is_ours(lease, latest) || is_from_before_our_term(lease, latest) ||
        has_run_out(lease, json_integer(latest, "spec.leaseDurationSeconds", DURATION_SECONDS)))
        patch_add(patch, "add", "/spec", our_record(lease, latest));
    return NULL;
}

static struct error *create(struct lease *lease, struct client client, cJSON **created)
{
    OWNED(free) char *path = resource_path(&resource_leases, lease->namespace, NULL);
    OWNED(cJSON_Delete) cJSON *object = cJSON_CreateObject();

    /* To delete a Lease does not depose its holder, who may be writing still. */
    if (lease->state == LEASE_STANDING_BY && !has_run_out(lease, DURATION_SECONDS))
        return NULL;

    struct request *request = request_new("POST", path, DETAIL_FULL);
    json_set_string(json_ensure_object(object, "metadata"), "name", lease->name);
    json_set(object, "spec", our_record(lease, NULL));
    request_set_body(request, MEDIA_JSON, object);
    return client_run(client, request, created);
}

static void enter(struct lease *lease, enum lease_state state)
{
    metric_set(&leading_metric, LABELS("name", lease->name), state == LEASE_LEADING);
    if (lease->state == state)
        return;
    lease->state = state;
    lease->handler.changed(lease->handler.context);
}

static void note_failure(struct lease *lease, const struct error *error)
{
    if (error && !api_is_conflict(error) && !text_equal(error->message, lease->last_failure))
        LOG(LOG_WARN, "cannot get or renew the Lease", "lease", lease->path, "error",
            error->message);
    text_replace(&lease->last_failure, error ? text_copy(error->message) : NULL);
}

static bool is_overdue(const struct lease *lease)
{
    return lease->state == LEASE_LEADING && clock_steady_ms() >= lease->safe_until_ms;
}

static void try_once(struct lease *lease)
{
    int64_t started_ms = clock_steady_ms();
    struct client client = {lease->transport, .timeout_ms = REQUEST_TIMEOUT_MS};
    OWNED(cJSON_Delete) cJSON *result = NULL;
    OWNED(error_free)
    struct error *error = client_update(client, lease->path, DETAIL_FULL, claim, lease, &result);

    if (api_is_not_found(error))
        error_replace(&error, create(lease, client, &result));
    note_failure(lease, error);
    if (!result)
        return;
    note_record(lease, result);
    if (!is_ours(lease, result) || is_overdue(lease)) {
        enter(lease, lease->state == LEASE_LEADING ? LEASE_LOST : LEASE_STANDING_BY);
        return;
    }
    text_replace(&lease->acquire_time,
                 text_copy(text_or(json_string(result, "spec.acquireTime"), "")));

    /* From before the request: the others may have started counting at any time since. */
    lease->safe_until_ms = started_ms + RENEW_DEADLINE_MS;
    lease->handler.renewed(lease->handler.context, lease->safe_until_ms);
    enter(lease, LEASE_LEADING);
}

static void disturb(struct lease *lease, bool *flag)
{
    LOCK(&lease->lock);

    *flag = true;
    pthread_cond_signal(&lease->disturbed);
}

static void lease_changed(void *context, const cJSON *object, bool deleted)
{
    struct lease *lease = context;

    if (!deleted && text_equal(json_string(object, "metadata.name"), lease->name) &&
        text_is_empty(json_string(object, "spec.holderIdentity")))
        disturb(lease, &lease->vacated);
}

/* False if it is time to stop. */
static bool pause_until(struct lease *lease, int64_t until_ms)
{
    LOCK(&lease->lock);

    while (!lease->stopping && !lease->vacated && clock_steady_ms() < until_ms)
        thread_wait_until(&lease->disturbed, &lease->lock.mutex, until_ms);
    lease->vacated = false;
    return !lease->stopping;
}

/* The watch is what makes a hand-over immediate. Expiry is found by asking. */
static bool campaign(struct lease *lease)
{
    struct watch_target target = {&resource_leases, .namespace = lease->namespace,
                                  .page_size = 100};
    struct watcher *watcher = watcher_new(
        lease->transport, target, (struct watch_handler){.event = lease_changed, .context = lease});

    do
        try_once(lease);
    while (lease->state != LEASE_LEADING &&
           pause_until(lease, clock_steady_ms() + jitter_ms(RETRY_MS / 2)));
    watcher_free(watcher);
    return lease->state == LEASE_LEADING;
}

static void lead(struct lease *lease)
{
    while (lease->state == LEASE_LEADING &&
           pause_until(lease, MIN(clock_steady_ms() + RETRY_MS, lease->safe_until_ms))) {
        if (is_overdue(lease))
            enter(lease, LEASE_LOST);
        else
            try_once(lease);
    }
}

static struct error *vacate(void *context, const cJSON *latest, cJSON *patch)
{
    if (is_ours(context, latest))
        patch_add(patch, "replace", "/spec/holderIdentity", cJSON_CreateString(""));
    return NULL;
}

static void *run(void *context)
{
    struct lease *lease = context;

    if (campaign(lease))
        lead(lease);
    if (lease->state == LEASE_LEADING) {
        OWNED(error_free)
        struct error *error = client_update((struct client){.transport = lease->transport},
                                            lease->path, DETAIL_FULL, vacate, lease, NULL);
        note_failure(lease, error);
    }
    return NULL;
}

struct lease *lease_start(struct transport *transport, const char *namespace, const char *name,
                          struct lease_handler handler)
{
    struct lease *lease = xcalloc(1, sizeof *lease);

    lease->transport = transport;
    lease->namespace = text_copy(namespace);
    lease->name = text_copy(name);
    lease->path = resource_path(&resource_leases, namespace, name);
    lease->identity = new_identity();
    lease->handler = handler;
    lock_init(&lease->lock, LOCK_LEASE);
    pthread_cond_init(&lease->disturbed, NULL);
    enter(lease, LEASE_UNKNOWN);
    lease->thread = thread_start(run, lease);
    return lease;
}

enum lease_state lease_state(const struct lease *lease)
{
    return lease->state;
}

void lease_stop(struct lease *lease)
{
    if (!lease)
        return;
    transport_close_after(lease->transport, RELEASE_TIMEOUT_MS);
    disturb(lease, &lease->stopping);
    pthread_join(lease->thread, NULL);
    transport_free(lease->transport);
    pthread_cond_destroy(&lease->disturbed);
    lock_done(&lease->lock);
    free(lease->namespace);
    free(lease->name);
    free(lease->path);
    free(lease->identity);
    free(lease->record);
    free(lease->acquire_time);
    free(lease->last_failure);
    free(lease);
}
