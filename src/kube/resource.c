#include "evenkeel/kube/resource.h"

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/text.h"

#include <string.h>

const struct resource resource_config_maps = {"v1", "ConfigMap", "configmaps", true, false};
const struct resource resource_secrets = {"v1", "Secret", "secrets", true, false};
const struct resource resource_events = {"v1", "Event", "events", true, false};
const struct resource resource_namespaces = {"v1", "Namespace", "namespaces", false, true};
const struct resource resource_pods = {"v1", "Pod", "pods", true, true};
const struct resource resource_autoscalers = {"autoscaling/v2", "HorizontalPodAutoscaler",
                                              "horizontalpodautoscalers", true, true};
const struct resource resource_definitions = {"apiextensions.k8s.io/v1", "CustomResourceDefinition",
                                              "customresourcedefinitions", false, true};

static void add_segment(struct buffer *path, const char *segment)
{
    OWNED(free) char *escaped = text_url_escape(segment);

    buffer_printf(path, "/%s", escaped);
}

char *api_version_group(const char *api_version)
{
    const char *slash = strchr(api_version, '/');

    return text_copy_n(api_version, slash ? (size_t)(slash - api_version) : 0);
}

char *api_version_path(const char *api_version)
{
    OWNED(free) char *group = api_version_group(api_version);
    struct buffer path = {0};

    buffer_add_text(&path, *group ? "/apis" : "/api");
    if (*group)
        add_segment(&path, group);
    add_segment(&path, *group ? api_version + strlen(group) + 1 : api_version);
    return buffer_take(&path);
}

char *resource_path(const struct resource *resource, const char *namespace, const char *name)
{
    OWNED(free) char *root = api_version_path(resource->api_version);
    struct buffer path = {0};

    buffer_add_text(&path, root);
    if (resource->namespaced && !text_is_empty(namespace)) {
        add_segment(&path, "namespaces");
        add_segment(&path, namespace);
    }
    add_segment(&path, resource->plural);
    if (name)
        add_segment(&path, name);
    return buffer_take(&path);
}

uint64_t resource_version_number(const char *text)
{
    char *end = NULL;
    uint64_t version = strtoull(text_or(text, "0"), &end, 10);

    return *end == '\0' ? version : 0;
}
