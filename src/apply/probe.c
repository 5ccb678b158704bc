#include "evenkeel/apply/probe.h"

#include "evenkeel/apply/explain.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/exec.h"
#include "evenkeel/kube/selector.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/kinds.h"
#include "evenkeel/payload/marks.h"

#include <string.h>

#define PODS_CONSIDERED "50"
#define DEFAULT_CONTAINER "kubectl.kubernetes.io/default-container"

static struct check_result unknown(struct error *error, const struct kind_rules *rules)
{
    explain_error(error, rules);
    return check_result_of(TRUTH_UNKNOWN, "%s", error->message);
}

static struct check_result probe_object(struct client account, struct discovery *discovery,
                                        const cJSON *settings)
{
    const char *api_version = json_string(settings, "apiVersion");
    const char *kind = json_string(settings, "kind");
    OWNED(free) char *key = key_for(api_version, kind, NULL, "");
    const struct resource *resource = NULL;
    OWNED(cJSON_Delete) cJSON *object = NULL;
    OWNED(error_free) struct error *error = discovery_find(discovery, api_version, kind, &resource);

    if (api_is_not_found(error))
        return check_result_of(TRUTH_FALSE, "%s", error->message);
    if (!error) {
        OWNED(free)
        char *path = resource_path(resource, json_string(settings, "namespace"),
                                   json_string(settings, "name"));

        error = client_get(account, path, DETAIL_FULL, &object);
    }
    if (api_is_not_found(error))
        return check_result_of(TRUTH_FALSE, "it does not exist");
    return error ? unknown(error, kind_rules_for(key)) : check_judge(settings, resource, object);
}

/* The newest, since in an update that is the one in question. Times in this format sort as text. */
static const cJSON *choose_pod(const cJSON *pods)
{
    const cJSON *chosen = NULL;
    const char *newest = "";
    const cJSON *pod = NULL;

    cJSON_ArrayForEach (pod, json_member(pods, "items")) {
        const char *created = text_or(json_string(pod, "metadata.creationTimestamp"), "");

        if (json_string(pod, "metadata.name") && !json_get(pod, "metadata.deletionTimestamp") &&
            strcmp(created, newest) > 0) {
            chosen = pod;
            newest = created;
        }
    }
    return chosen;
}

static struct check_result run_in_pod(struct client account, const cJSON *settings,
                                      const cJSON *pod)
{
    const cJSON *containers = json_get(pod, "spec.containers");
    const char *usual = text_or(object_annotation(pod, DEFAULT_CONTAINER),
                                json_string(cJSON_GetArrayItem(containers, 0), "name"));
    struct exec_target target = {
        .namespace = json_string(settings, "namespace"),
        .pod = json_string(pod, "metadata.name"),
        .container = text_or(json_string(settings, "container"), text_or(usual, "")),
        .command = json_member(settings, "command"),
    };
    int exit_code = 0;

    if (!json_find(containers, "name", target.container) &&
        !json_find(json_get(pod, "spec.initContainers"), "name", target.container))
        return check_result_of(TRUTH_UNKNOWN, "Pod/%s has no container %s", target.pod,
                               target.container);

    OWNED(error_free) struct error *error = exec_run(account, target, &exit_code);
    if (error)
        return check_result_of(TRUTH_UNKNOWN, "Pod/%s: %s", target.pod, error->message);
    return check_result_of(exit_code == 0 ? TRUTH_TRUE : TRUTH_FALSE, "exit code %d in Pod/%s",
                           exit_code, target.pod);
}

static struct check_result probe_exec(struct client account, const cJSON *settings)
{
    OWNED(free)
    char *path = resource_path(&resource_pods, json_string(settings, "namespace"), NULL);
    OWNED(free) char *selector = selector_text(json_member(settings, "selector"));
    OWNED(cJSON_Delete) cJSON *pods = NULL;
    struct request *request = request_new("GET", path, DETAIL_FULL);

    request_add_query(request, "labelSelector", selector);
    request_add_query(request, "fieldSelector", "status.phase=Running");
    request_add_query(request, "limit", PODS_CONSIDERED);

    OWNED(error_free) struct error *error = client_run(account, request, &pods);
    if (error)
        return unknown(error, kind_rules_for("/Pod"));
    if (!choose_pod(pods))
        return check_result_of(TRUTH_UNKNOWN, "no running Pod matches");
    return run_in_pod(account, settings, choose_pod(pods));
}

struct check_result probe_run(struct client account, struct discovery *discovery,
                              const cJSON *check)
{
    account.timeout_ms = EXEC_TIMEOUT_MS;
    if (json_member(check, "exec"))
        return probe_exec(account, json_member(check, "exec"));
    return probe_object(account, discovery, json_member(check, "object"));
}
