#include "evenkeel/kube/capabilities.h"

#include "evenkeel/base/text.h"

static void add_version(cJSON *apis, const char *group, const cJSON *version)
{
    OWNED(free)
    char *name = text_format("%s%s%s", group, *group ? "/" : "",
                             text_or(json_string(version, "version"), ""));
    const cJSON *resource = NULL;

    cJSON_AddItemToArray(apis, cJSON_CreateString(name));
    cJSON_ArrayForEach (resource, json_member(version, "resources")) {
        OWNED(free)
        char *kind =
            text_format("%s/%s", name, text_or(json_string(resource, "responseKind.kind"), ""));

        cJSON_AddItemToArray(apis, cJSON_CreateString(kind));
    }
}

/* Aggregated discovery has every group in one answer, and is not held up by a dead APIService. */
static struct error *add_groups(struct client client, const char *path, cJSON *apis)
{
    OWNED(cJSON_Delete) cJSON *groups = NULL;
    const cJSON *group = NULL;
    const cJSON *version = NULL;

    TRY(client_get(client, path, DETAIL_DISCOVERY, &groups));
    cJSON_ArrayForEach (group, json_member(groups, "items"))
        cJSON_ArrayForEach (version, json_member(group, "versions"))
            add_version(apis, text_or(json_string(group, "metadata.name"), ""), version);
    return NULL;
}

struct error *capabilities_read(struct client client, cJSON *into)
{
    OWNED(cJSON_Delete) cJSON *version = NULL;
    cJSON *apis = cJSON_AddArrayToObject(into, "apiVersions");

    TRY(client_get(client, "/version", DETAIL_FULL, &version));
    json_set_string(into, "kubeVersion", json_string(version, "gitVersion"));
    TRY(add_groups(client, "/api", apis));
    return add_groups(client, "/apis", apis);
}
