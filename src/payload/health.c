#include "evenkeel/payload/health.h"

#include "evenkeel/base/text.h"

#include <inttypes.h>
#include <stdio.h>

static const struct health healthy = {.state = HEALTH_HEALTHY, .serving = true};

PRINTF_LIKE(3, 4)
static struct health unhealthy(enum health_state state, bool serving, const char *format, ...)
{
    struct health health = {.state = state, .serving = serving};
    va_list arguments;

    va_start(arguments, format);
    OWNED(free) char *message = text_vformat(format, arguments);
    va_end(arguments);

    OWNED(free) char *line = text_one_line(message, sizeof health.message - 1);
    snprintf(health.message, sizeof health.message, "%s", line);
    return health;
}

const cJSON *condition_find(const cJSON *object, const char *type)
{
    return json_find(json_get(object, "status.conditions"), "type", type);
}

bool condition_is(const cJSON *object, const char *type, const char *status)
{
    return text_equal(json_string(condition_find(object, type), "status"), status);
}

static struct health because_of(const cJSON *object, const char *type, enum health_state state,
                                bool serving)
{
    const cJSON *condition = condition_find(object, type);
    const char *reason = text_or(json_string(condition, "reason"), NULL);
    const char *message = text_or(json_string(condition, "message"), NULL);

    if (reason && message)
        return unhealthy(state, serving, "%s: %s", reason, message);
    if (reason || message)
        return unhealthy(state, serving, "%s", text_or(reason, message));
    return unhealthy(state, serving, "%s is %s", type,
                     text_or(json_string(condition, "status"), "not reported yet"));
}

static int64_t generation_of(const cJSON *object)
{
    return json_integer(object, "metadata.generation", 0);
}

static int64_t count_of(const cJSON *object, const char *name)
{
    return json_integer(json_member(object, "status"), name, 0);
}

static bool status_is_stale(const cJSON *object)
{
    return count_of(object, "observedGeneration") < generation_of(object);
}

static struct health not_observed(bool serving)
{
    return unhealthy(HEALTH_PROGRESSING, serving, "its controller has not seen the latest change");
}

struct rollout {
    int64_t wanted;
    int64_t to_update; /* fewer than wanted where a partition holds some back */
    int64_t existing;
    int64_t updated;
    int64_t available;
};

static bool is_serving(struct rollout rollout)
{
    return rollout.wanted == 0 || rollout.available > 0;
}

static struct health health_of_rollout(const cJSON *object, struct rollout rollout)
{
    bool serving = is_serving(rollout);

    if (status_is_stale(object))
        return not_observed(serving);
    if (rollout.wanted == 0)
        return healthy;
    if (rollout.updated < rollout.to_update && condition_is(object, "ReplicaFailure", "True"))
        return because_of(object, "ReplicaFailure", HEALTH_PROGRESSING, serving);
    if (rollout.updated < rollout.to_update)
        return unhealthy(HEALTH_PROGRESSING, serving, "%" PRId64 " of %" PRId64 " Pods are updated",
                         rollout.updated, rollout.to_update);
    if (rollout.available < rollout.wanted)
        return unhealthy(HEALTH_PROGRESSING, serving,
                         "%" PRId64 " of %" PRId64 " Pods are available", rollout.available,
                         rollout.wanted);
    if (rollout.existing > rollout.wanted)
        return unhealthy(HEALTH_PROGRESSING, serving, "old Pods have yet to be replaced");
    return healthy;
}

static struct rollout replicas_of(const cJSON *object)
{
    int64_t wanted = json_integer(object, "spec.replicas", 1);

    return (struct rollout){
        .wanted = wanted,
        .to_update = wanted,
        .existing = count_of(object, "replicas"),
        .updated = count_of(object, "updatedReplicas"),
        .available = count_of(object, "availableReplicas"),
    };
}

static bool updates_on_delete(const cJSON *object)
{
    return text_equal(json_string(object, "spec.updateStrategy.type"), "OnDelete");
}

struct health health_of_deployment(const cJSON *object, bool has_status)
{
    const char *progress = json_string(condition_find(object, "Progressing"), "reason");
    struct health health = health_of_rollout(object, replicas_of(object));

    (void)has_status;
    if (json_bool(object, "spec.paused", false) || health.state == HEALTH_HEALTHY)
        return healthy;
    if (!status_is_stale(object) && text_equal(progress, "ProgressDeadlineExceeded"))
        return unhealthy(HEALTH_FAILED, health.serving, "%s", progress);
    return health;
}

struct health health_of_stateful_set(const cJSON *object, bool has_status)
{
    struct rollout rollout = replicas_of(object);

    (void)has_status;
    rollout.to_update -= json_integer(object, "spec.updateStrategy.rollingUpdate.partition", 0);
    return updates_on_delete(object) ? healthy : health_of_rollout(object, rollout);
}

struct health health_of_daemon_set(const cJSON *object, bool has_status)
{
    struct rollout rollout = {
        .wanted = count_of(object, "desiredNumberScheduled"),
        .to_update = count_of(object, "desiredNumberScheduled"),
        .updated = count_of(object, "updatedNumberScheduled"),
        .available = count_of(object, "numberAvailable"),
    };

    (void)has_status;
    return updates_on_delete(object) ? healthy : health_of_rollout(object, rollout);
}

struct health health_of_replica_set(const cJSON *object, bool has_status)
{
    struct rollout rollout = replicas_of(object);

    (void)has_status;
    rollout.updated = rollout.existing; /* it never updates its Pods */
    return health_of_rollout(object, rollout);
}

struct health health_of_job(const cJSON *object, bool has_status)
{
    struct health health = healthy;

    (void)has_status;
    if (condition_is(object, "Failed", "True"))
        health = because_of(object, "Failed", HEALTH_FAILED, false);
    else if (!condition_is(object, "Complete", "True"))
        return json_bool(object, "spec.suspend", false)
                   ? healthy
                   : unhealthy(HEALTH_PROGRESSING, count_of(object, "ready") > 0, "not finished");
    health.finished = true;
    return health;
}

static const char *container_trouble(const cJSON *statuses)
{
    const cJSON *container = NULL;

    cJSON_ArrayForEach (container, statuses) {
        const char *waiting = json_string(container, "state.waiting.reason");

        /* The kubelet goes back and forth between two words each for these two troubles. */
        if (text_equal(waiting, "ErrImagePull"))
            return "ImagePullBackOff";
        if (json_integer(container, "restartCount", 0) > 0 &&
            !json_bool(container, "ready", false) &&
            json_integer(container, "state.terminated.exitCode",
                         json_integer(container, "lastState.terminated.exitCode", 0)) != 0 &&
            !waiting)
            return "CrashLoopBackOff";
        if (waiting && !text_is_one_of(waiting, CHOICES("ContainerCreating", "PodInitializing")))
            return waiting;
    }
    return NULL;
}

const char *pod_trouble(const cJSON *pod)
{
    const char *trouble = container_trouble(json_get(pod, "status.initContainerStatuses"));

    if (condition_is(pod, "PodScheduled", "False"))
        return json_string(condition_find(pod, "PodScheduled"), "reason");
    return trouble ? trouble : container_trouble(json_get(pod, "status.containerStatuses"));
}

struct health health_of_pod(const cJSON *object, bool has_status)
{
    const char *phase = json_string(object, "status.phase");

    (void)has_status;
    if (text_equal(phase, "Failed"))
        return unhealthy(HEALTH_FAILED, false, "%s",
                         text_or(json_string(object, "status.reason"), "failed"));
    if (text_equal(phase, "Succeeded") || condition_is(object, "Ready", "True"))
        return healthy;
    return unhealthy(HEALTH_PROGRESSING, false, "%s", text_or(pod_trouble(object), "not ready"));
}

struct health health_of_claim(const cJSON *object, bool has_status)
{
    const char *phase = json_string(object, "status.phase");

    (void)has_status;
    if (text_equal(phase, "Lost"))
        return unhealthy(HEALTH_FAILED, false, "its volume is lost");
    return text_equal(phase, "Bound") ? healthy : unhealthy(HEALTH_PROGRESSING, false, "not bound");
}

struct health health_of_definition(const cJSON *object, bool has_status)
{
    (void)has_status;
    if (condition_is(object, "NamesAccepted", "False"))
        return because_of(object, "NamesAccepted", HEALTH_FAILED, false);
    if (!condition_is(object, "Established", "True"))
        return unhealthy(HEALTH_PROGRESSING, false, "not established");
    return healthy;
}

struct health health_of_api_service(const cJSON *object, bool has_status)
{
    (void)has_status;
    if (!condition_is(object, "Available", "True"))
        return because_of(object, "Available", HEALTH_PROGRESSING, false);
    return healthy;
}

struct health health_of_custom_resource(const cJSON *object, bool has_status)
{
    const char *verdict = condition_find(object, "Ready") ? "Ready" : "Available";
    const cJSON *condition = condition_find(object, verdict);
    int64_t observed = json_integer(condition, "observedGeneration",
                                    json_integer(object, "status.observedGeneration", INT64_MAX));

    /* Without the subresource, writing the status moves the generation on, so it always lags. */
    if (has_status && observed < generation_of(object))
        return not_observed(false);
    if (condition_is(object, "Stalled", "True"))
        return because_of(object, "Stalled", HEALTH_FAILED, false);
    if (condition_is(object, "Reconciling", "True"))
        return because_of(object, "Reconciling", HEALTH_PROGRESSING, false);
    if (condition && !condition_is(object, verdict, "True"))
        return because_of(object, verdict, HEALTH_PROGRESSING, false);

    bool speaks_of_this_generation =
        observed != INT64_MAX || (condition && generation_of(object) == 1);
    if (has_status && !speaks_of_this_generation)
        return (struct health){.state = HEALTH_PRESUMED, .serving = true};
    return healthy;
}
