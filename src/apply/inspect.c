/* Why an object is not healthy, where its own status does not say. This is all a best effort: the
 * account may have no right to read Pods. */
#include "steps.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/selector.h"
#include "evenkeel/payload/marks.h"

#define PODS_EXAMINED "100"
#define REVISION_LABEL "controller-revision-hash"

/* A StatefulSet waits for an unready Pod even after its template has moved on, so the Pod of a
 * revision that failed would block the rollback for ever. */
static bool is_stuck(const cJSON *pod, const cJSON *set)
{
    const char *revision = object_label(pod, REVISION_LABEL);

    return json_integer(set, "status.observedGeneration", 0) ==
               json_integer(set, "metadata.generation", -1) &&
           json_find(json_get(pod, "metadata.ownerReferences"), "uid",
                     json_string(set, "metadata.uid")) &&
           revision && !text_equal(revision, json_string(set, "status.updateRevision")) &&
           !text_equal(revision, json_string(set, "status.currentRevision")) &&
           !condition_is(pod, "Ready", "True") && !json_get(pod, "metadata.deletionTimestamp");
}

static void stuck_pod_deleted(struct operation *operation, struct error **error, cJSON **answer)
{
    (void)answer;
    /* A Pod that has changed or gone meanwhile is judged again at the next inspection. */
    if (*error && !api_is_conflict(*error) && !api_is_not_found(*error))
        text_replace(&operation->outcome.trouble,
                     text_format("a Pod of the failed revision is stuck: %s", (*error)->message));
}

static void delete_pod(struct operation *operation, const cJSON *pod)
{
    OWNED(free)
    char *path =
        resource_path(&resource_pods, operation->namespace, json_string(pod, "metadata.name"));
    struct request *request = request_new_delete(path, json_string(pod, "metadata.uid"),
                                                 json_string(pod, "metadata.resourceVersion"));

    operation_ask(operation, request, stuck_pod_deleted);
}

static void delete_unless_protected(struct operation *operation, const cJSON *pod)
{
    OWNED(shared_release) struct observation *seen = observation_new(&resource_pods, pod);

    if (seen->held || seen->prune == PRUNE_FORBIDDEN)
        text_replace(&operation->outcome.trouble,
                     text_format("Pod/%s of the failed revision is stuck, and its annotations keep "
                                 "it from being deleted",
                                 json_string(pod, "metadata.name")));
    else
        delete_pod(operation, pod);
}

static void got_pods(struct operation *operation, struct error **error, cJSON **answer)
{
    bool unstick = operation->may_delete_stuck_pods;
    const cJSON *pod = NULL;

    (void)error;
    cJSON_ArrayForEach (pod, json_member(*answer, "items")) {
        if (!json_string(pod, "metadata.name") || json_get(pod, "metadata.deletionTimestamp"))
            continue;
        if (!operation->outcome.trouble)
            operation->outcome.trouble = text_copy(pod_trouble(pod));
        if (unstick && !operation->request && is_stuck(pod, operation->live))
            delete_unless_protected(operation, pod);
    }
}

static void ask_for_pods(struct operation *operation)
{
    OWNED(free) char *path = resource_path(&resource_pods, operation->namespace, NULL);
    OWNED(free) char *selector = selector_text(json_get(operation->live, "spec.selector"));

    if (!selector)
        return;

    struct request *request = request_new("GET", path, DETAIL_FULL);
    request_add_query(request, "labelSelector", selector);
    request_add_query(request, "limit", PODS_EXAMINED);
    operation_ask(operation, request, got_pods);
}

static void got_storage_classes(struct operation *operation, struct error **error, cJSON **answer)
{
    const cJSON *class = json_find(json_member(*answer, "items"), "metadata.name",
                                   json_string(operation->live, "spec.storageClassName"));

    operation->outcome.error = TAKE(*error);
    operation->outcome.excused =
        text_equal(json_string(class, "volumeBindingMode"), "WaitForFirstConsumer") &&
        !object_annotation(operation->live, "volume.kubernetes.io/selected-node");
}

/* A claim that waits for its first consumer binds only after a later action has run. Only its class
 * says so, and an account limited to a namespace cannot read that, so the operator does. */
static void ask_for_storage_classes(struct operation *operation)
{
    operation->as_operator = true;
    operation_ask(operation,
                  request_new("GET", "/apis/storage.k8s.io/v1/storageclasses", DETAIL_FULL),
                  got_storage_classes);
}

static void got_object(struct operation *operation, struct error **error, cJSON **answer)
{
    if (!operation_take_live(operation, error, answer))
        return;
    if (kind_is(operation->rules, KIND_CLAIM))
        ask_for_storage_classes(operation);
    else
        ask_for_pods(operation);
}

void inspect_start(struct operation *operation)
{
    operation_ask(operation, request_new("GET", operation->path, DETAIL_FULL), got_object);
}
