#include "api.h"

#include "../support.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/payload/key.h"

#include <string.h>

/* "/apis/GROUP/VERSION/namespaces/NAMESPACE/PLURAL/NAME/status", and room to look past it. */
#define SEGMENT_LIMIT 12

const struct resource *api_resource(size_t index)
{
    const struct resource *const resources[] = {
        &resource_stacks,
        &resource_secrets,
        &resource_config_maps,
        &resource_events,
        &resource_pods,
        &resource_namespaces,
        &resource_definitions,
        catalog[NAME_CLAIM].resource,
        catalog[NAME_WEB].resource,
        catalog[NAME_SEED].resource,
        catalog[NAME_WIDGET].resource,
        NULL,
    };

    return resources[index];
}

/* A request that the simulation does not know fails the test, so that it cannot go unnoticed. */
static const struct resource *find_resource(const struct api_request *request, const char *plural)
{
    for (size_t i = 0; api_resource(i); i++)
        if (text_equal(api_resource(i)->api_version, request->api_version) &&
            text_equal(api_resource(i)->plural, plural))
            return api_resource(i);
    fail_msg("the simulated API server does not serve %s", request->raw->path);
    return NULL;
}

/* `segments` are those after the API version. */
static void read_target(struct api_request *request, char *const *segments)
{
    if (text_equal(segments[0], "namespaces") && segments[2]) {
        request->namespace = text_copy(segments[1]);
        segments += 2;
    }
    request->resource = find_resource(request, segments[0]);
    request->is_of_status = text_equal(segments[2], "status");

    const char *name = text_or(segments[1], json_string(request->body, "metadata.name"));
    if (!name)
        return;
    request->key = key_for(request->api_version, request->resource->kind, request->namespace, name);
    request->name = name_of_key(request->key);
}

void api_request_init(struct api_request *request, const struct request *raw)
{
    OWNED(free) char *path = text_copy_n(raw->path, strcspn(raw->path, "?"));
    char *segments[SEGMENT_LIMIT] = {0};
    char *rest = path + 1;

    *request = (struct api_request){
        .raw = raw,
        .name = NAME_NONE,
        .is_dry_run = text_contains(raw->path, "dryRun=All"),
    };
    if (raw->body)
        assert_ok(json_parse(raw->body, strlen(raw->body), &request->body));
    for (size_t i = 0; i < SEGMENT_LIMIT; i++)
        segments[i] = strsep(&rest, "/");

    bool has_group = text_equal(segments[0], "apis") && segments[2];
    char *const *target = segments + (has_group ? 3 : 2);
    request->api_version =
        has_group ? text_format("%s/%s", segments[1], segments[2]) : text_copy(segments[1]);
    if (*target)
        read_target(request, target);
}

void api_request_done(struct api_request *request)
{
    free(request->api_version);
    free(request->namespace);
    free(request->key);
    cJSON_Delete(request->body);
}

bool api_request_is(const struct api_request *request, const char *method)
{
    return text_equal(request->raw->method, method);
}

bool api_request_has_type(const struct api_request *request, const char *content_type)
{
    return text_equal(request->raw->content_type, content_type);
}
