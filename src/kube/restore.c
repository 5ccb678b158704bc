/* A check lists one object of one kind, which gives the cluster's version. Each watcher that had
 * seen a higher version is then checked against a list of its own kind. */
#include "evenkeel/kube/restore.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"
#include "transport_state.h"

#include <stdatomic.h>
#include <utlist.h>

#define PERIOD_MS timing_ms(TIMING_RESTORE_CHECK)
#define SPACING_MS MIN(SECOND_MS, PERIOD_MS)

static void begin_check(void *context);

static void schedule_check(struct transport *transport, int64_t delay_ms)
{
    struct timer *timer = &transport->restore.next_check;

    if (timer->due_ms != 0 && timer->due_ms <= clock_steady_ms() + delay_ms)
        return;
    timer->fire = begin_check;
    timer->context = transport;
    loop_arm(transport->loop, timer, delay_ms);
}

void restore_check_soon(struct transport *transport)
{
    struct restore_detector *detector = &transport->restore;

    if (detector->call)
        detector->is_check_wanted = true;
    else
        schedule_check(transport, detector->checked_ms + SPACING_MS - clock_steady_ms());
}

static void end_check(struct transport *transport, bool is_complete)
{
    struct restore_detector *detector = &transport->restore;

    transport_cancel(TAKE(detector->call));
    request_free(TAKE(detector->request));
    detector->listed = NULL;
    detector->failures = is_complete ? 0 : detector->failures + 1;
    schedule_check(transport,
                   is_complete ? PERIOD_MS : backoff_ms(SPACING_MS, detector->failures, PERIOD_MS));
    if (detector->is_check_wanted)
        restore_check_soon(transport);
    detector->is_check_wanted = false;
}

bool restore_is_shown_by(const struct resource *resource)
{
    OWNED(free) char *group = api_version_group(resource->api_version);

    /* Large clusters keep Events in an etcd of their own, which may be emptied at any time. */
    return text_is_one_of(group, CHOICES("", "apps", "autoscaling", "batch", "policy",
                                         "rbac.authorization.k8s.io", "evenkeel.dev")) &&
           !text_equal(resource->kind, "Event");
}

void restore_report(struct transport *transport, const struct resource *resource)
{
    /* Every watcher may find the same restore before they have all been told. */
    if (transport->restore.restores != transport->restore.restores_handled)
        return;
    LOG(LOG_WARN, "resourceVersions went back, so the cluster has been restored: listing again",
        "host", endpoint_host(transport->endpoint), "kind", resource->kind);
    transport_note_restore(transport);
}

static void list_finished(void *context, struct request *request);

static void request_list(struct transport *transport, struct seen_versions *seen)
{
    struct restore_detector *detector = &transport->restore;
    OWNED(free) char *path = resource_path(seen->resource, seen->namespace, NULL);
    struct call_handler handler = {.finished = list_finished, .context = transport};

    detector->listed = seen;
    detector->request = request_new("GET", path, DETAIL_METADATA_LIST);
    detector->request->timeout_ms = timing_ms(TIMING_CONNECTION_CUT);
    request_add_query(detector->request, "limit", "1");
    detector->call = transport_start(transport, detector->request, handler);
}

static void check_next_watcher(struct transport *transport)
{
    struct restore_detector *detector = &transport->restore;
    struct seen_versions *seen = NULL;

    DL_FOREACH (detector->watchers, seen) {
        if (seen->highest_before_check > detector->cluster_version && !seen->has_own_storage) {
            request_list(transport, seen);
            return;
        }
    }
    end_check(transport, true);
}

static void list_finished(void *context, struct request *request)
{
    struct transport *transport = context;
    struct restore_detector *detector = &transport->restore;
    struct seen_versions *seen = detector->listed;
    OWNED(cJSON_Delete) cJSON *list = NULL;
    OWNED(error_free) struct error *error = request_result(request, &list);
    uint64_t version = resource_version_number(json_string(list, "metadata.resourceVersion"));

    detector->call = NULL;
    request_free(TAKE(detector->request));
    if (version != 0 && version < seen->highest_before_check) {
        restore_report(transport, seen->resource);
        end_check(transport, true);
        return;
    }
    if (detector->cluster_version == 0 && version == 0) {
        end_check(transport, !error);
        return;
    }
    if (detector->cluster_version == 0)
        detector->cluster_version = version;
    else if (version != 0)
        seen->has_own_storage = !restore_is_shown_by(seen->resource);
    restore_note_version(seen, version);
    seen->highest_before_check = 0;
    check_next_watcher(transport);
}

/* The kind whose version stands for the cluster's, or NULL if nothing is being watched. */
static struct seen_versions *choose_reference(const struct restore_detector *detector)
{
    struct seen_versions *seen = NULL;
    struct seen_versions *fallback = NULL;

    DL_FOREACH (detector->watchers, seen) {
        if (!seen->is_watching || seen->highest == 0)
            continue;
        if (restore_is_shown_by(seen->resource))
            return seen;
        fallback = fallback ? fallback : seen;
    }
    return fallback;
}

static void begin_check(void *context)
{
    struct transport *transport = context;
    struct restore_detector *detector = &transport->restore;
    struct seen_versions *reference = choose_reference(detector);
    struct seen_versions *seen = NULL;

    if (detector->call || transport_is_closed(transport))
        return;
    if (!reference) {
        end_check(transport, true);
        return;
    }
    detector->checked_ms = clock_steady_ms();
    detector->cluster_version = 0;
    DL_FOREACH (detector->watchers, seen)
        seen->highest_before_check = seen->highest;
    request_list(transport, reference);
}

void restore_add_watcher(struct transport *transport, struct seen_versions *seen)
{
    DL_APPEND(transport->restore.watchers, seen);
    schedule_check(transport, PERIOD_MS);
}

void restore_remove_watcher(struct transport *transport, struct seen_versions *seen)
{
    DL_DELETE(transport->restore.watchers, seen);
    if (transport->restore.listed == seen)
        end_check(transport, false);
}

void restore_note_version(struct seen_versions *seen, uint64_t version)
{
    uint64_t highest = seen->highest;

    while (version > highest && !atomic_compare_exchange_weak(&seen->highest, &highest, version))
        continue;
}

static void list_everything_again(void *context)
{
    struct transport *transport = context;
    struct restore_detector *detector = &transport->restore;
    struct seen_versions *seen = NULL;

    detector->restores_handled++;
    end_check(transport, true);
    DL_FOREACH (detector->watchers, seen) {
        seen->highest = 0;
        seen->has_own_storage = false;
        seen->list_again(seen->context);
    }
}

void transport_note_restore(struct transport *transport)
{
    transport->restore.restores++;
    loop_post(transport->loop, list_everything_again, transport);
}

unsigned transport_restore_count(const struct transport *transport)
{
    return transport->restore.restores;
}
