/* One request to the API server, and what came of it. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/json.h"
#include "evenkeel/base/list.h"

#define FIELD_MANAGER "evenkeel"

/* No object has this version, which is that of an empty etcd. An apply that carries it conflicts
 * with any object that exists, and the server disregards it when it creates one. So a single
 * request means "create, and never overwrite". */
#define VERSION_OF_NO_OBJECT "1"

#define MEDIA_JSON "application/json"
#define MEDIA_APPLY "application/apply-patch+yaml"
#define MEDIA_JSON_PATCH "application/json-patch+json"
#define MEDIA_MERGE_PATCH "application/merge-patch+json"

/* What to ask for in return. A server that cannot send metadata alone sends it all. */
enum detail {
    DETAIL_FULL,
    DETAIL_METADATA,
    DETAIL_METADATA_LIST,
    DETAIL_DISCOVERY, /* of every group at once */
};

struct request {
    const char *method;
    char *path; /* escaped, with its query */
    enum detail detail;
    const char *content_type;
    char *body;
    char *user; /* to impersonate, or NULL */
    int64_t timeout_ms;

    int code;
    struct buffer response;
    struct list warnings; /* the texts of the Warning headers */
    struct error *error;  /* also for every code outside 2xx */
};

/* `method` and `content_type` must outlive the request. */
struct request *request_new(const char *method, const char *path, enum detail detail);
void request_set_body(struct request *request, const char *content_type, const cJSON *body);
void request_add_query(struct request *request, const char *name, const char *value);

/* A server-side apply as our field manager, which takes the fields that others hold. */
struct request *request_new_apply(const char *path, const cJSON *object, enum detail detail);

/* A delete on condition that the object still has this uid and this version. */
struct request *request_new_delete(const char *path, const char *uid, const char *resource_version);
struct request *request_new_patch(const char *path, const char *content_type, const cJSON *patch,
                                  enum detail detail);

/* Hands over the error, or parses the response. `value` may be NULL to ignore the response. */
MUST_USE struct error *request_result(struct request *request, cJSON **value);

void request_free(struct request *request);
DEFINE_OWNED(struct request, request_free)
