#include "evenkeel/kube/request.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

/* The API server's own limit for a request, Retry-After included here. */
#define DEFAULT_TIMEOUT_MS MINUTE_MS

struct request *request_new(const char *method, const char *path, enum detail detail)
{
    struct request *request = xcalloc(1, sizeof *request);

    request->method = method;
    request->path = text_copy(path);
    request->detail = detail;
    request->timeout_ms = DEFAULT_TIMEOUT_MS;
    return request;
}

void request_set_body(struct request *request, const char *content_type, const cJSON *body)
{
    request->content_type = content_type;
    text_replace(&request->body, json_print(body));
}

struct request *request_new_delete(const char *path, const char *uid, const char *resource_version)
{
    OWNED(cJSON_Delete) cJSON *options = cJSON_CreateObject();
    cJSON *preconditions = json_ensure_object(options, "preconditions");
    struct request *request = request_new("DELETE", path, DETAIL_METADATA);

    json_set_string(preconditions, "uid", uid);
    json_set_string(preconditions, "resourceVersion", resource_version);
    request_set_body(request, MEDIA_JSON, options);
    return request;
}

void request_add_query(struct request *request, const char *name, const char *value)
{
    if (text_is_empty(value))
        return;

    OWNED(free) char *escaped = text_url_escape(value);
    char separator = text_contains(request->path, "?") ? '&' : '?';

    text_replace(&request->path, text_format("%s%c%s=%s", request->path, separator, name, escaped));
}

struct request *request_new_patch(const char *path, const char *content_type, const cJSON *patch,
                                  enum detail detail)
{
    struct request *request = request_new("PATCH", path, detail);

    request_add_query(request, "fieldManager", FIELD_MANAGER);
    request_set_body(request, content_type, patch);
    return request;
}

struct request *request_new_apply(const char *path, const cJSON *object, enum detail detail)
{
    struct request *request = request_new_patch(path, MEDIA_APPLY, object, detail);

    request_add_query(request, "force", "true");
    return request;
}

struct error *request_result(struct request *request, cJSON **value)
{
    if (request->error || !value)
        return TAKE(request->error);

    struct error *error =
        json_parse(buffer_text(&request->response), request->response.length, value);
    buffer_done(&request->response);
    if (error)
        error->kind = ERROR_NO_ANSWER;
    return error_wrap(error, "the API server's answer");
}

void request_free(struct request *request)
{
    if (!request)
        return;
    free(request->path);
    free(request->body);
    free(request->user);
    buffer_done(&request->response);
    list_free_all(&request->warnings);
    error_free(request->error);
    free(request);
}
