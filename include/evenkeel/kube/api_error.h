/* What an error from the API server means. Every predicate is false for NULL. */
#pragma once

#include "evenkeel/base/error.h"

#include <stdbool.h>

enum {
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_CONFLICT = 409,
    HTTP_GONE = 410,
    HTTP_INVALID = 422,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_SERVER_ERROR = 500,
};

struct error *api_error_from_status(const cJSON *status);
struct error *api_error_from_response(int code, const char *body, size_t length);

PRINTF_LIKE(2, 3) struct error *api_error_new(int http_status, const char *format, ...);

bool api_is_not_found(const struct error *error);
bool api_is_conflict(const struct error *error);
bool api_is_forbidden(const struct error *error);
bool api_is_over_quota(const struct error *error); /* a ResourceQuota has refused it */

/* Forbidden by RBAC, as opposed to admission. */
bool api_lacks_right(const struct error *error);

/* The same, without a reason: so Kubernetes 1.30 refuses an apply that would create. */
bool api_lacks_right_silently(const struct error *error);

/* The resourceVersion is of no more use: list again. */
bool api_is_expired(const struct error *error);

/* The server did not get to judge the request: no answer, throttling or stale credentials. */
bool api_is_unreachable(const struct error *error);

/* The same, or the server has failed. The request says nothing about the object. */
bool api_is_transient(const struct error *error);

/* Validation has refused the object, and the Status names the fields. */
bool api_is_invalid(const struct error *error);

/* The server has judged the request and will say the same until something changes. */
bool api_is_refusal(const struct error *error);

/* The object does not fit its schema: an unknown field, a wrong type, a duplicate key. */
bool api_is_schema_mismatch(const struct error *error);

/* An admission webhook or policy has refused the request, with whatever code it chose. */
bool api_is_denial(const struct error *error);

/* The change is to a field that cannot be changed. A bare answer is judged by its words. The error
 * of an operation has been checked: the manifest is invalid as an update, and not as a creation. */
bool api_is_immutable(const struct error *error);
