/* The simulated API server's answers to real requests. */
#pragma once

#include "cluster.h"

#include "evenkeel/kube/request.h"

/* A request, taken apart. */
struct api_request {
    const struct request *raw;
    char *api_version;               /* only the group, if that is all that the path names */
    const struct resource *resource; /* NULL for discovery */
    char *namespace;
    char *key;      /* NULL for a list */
    enum name name; /* NAME_NONE unless it is about an object of the catalog */
    bool is_of_status;
    bool is_dry_run;
    cJSON *body;
};

void api_request_init(struct api_request *request, const struct request *raw);
void api_request_done(struct api_request *request);
DEFINE_OWNED_VALUE(api_request_done)

bool api_request_is(const struct api_request *request, const char *method);
bool api_request_has_type(const struct api_request *request, const char *content_type);

/* Every kind that the server may serve, and then NULL. */
const struct resource *api_resource(size_t index);

/* `selector` is NULL, "LABEL" or "LABEL=VALUE". */
bool record_matches(const struct record *record, const struct resource *resource,
                    const char *namespace, const char *selector);

/* The object or its metadata alone. The result refers to `object`, and must not outlive it. */
cJSON *api_view(const cJSON *object, bool metadata_only);

MUST_USE struct error *api_serve(struct cluster *cluster, const struct api_request *request,
                                 struct buffer *response);
