#include "evenkeel/kube/api_error.h"

#include "evenkeel/base/json.h"
#include "evenkeel/base/text.h"

#include <string.h>

static bool is_denial(const cJSON *status)
{
    return text_contains_one_of(json_string(status, "message"),
                                CHOICES("\" denied the request", "' denied request"));
}

static enum error_kind kind_of(int http_status)
{
    switch (http_status) {
    case HTTP_UNAUTHORIZED:
        return ERROR_UNAUTHORIZED;
    case HTTP_FORBIDDEN:
        return ERROR_FORBIDDEN;
    case HTTP_NOT_FOUND:
        return ERROR_NOT_FOUND;
    case HTTP_CONFLICT:
        return ERROR_CONFLICT;
    case HTTP_GONE:
        return ERROR_EXPIRED;
    case HTTP_TOO_MANY_REQUESTS:
        return ERROR_THROTTLED;
    default:
        if (http_status >= HTTP_SERVER_ERROR)
            return ERROR_SERVER;
        return http_status >= HTTP_BAD_REQUEST ? ERROR_REFUSED : ERROR_OTHER;
    }
}

struct error *api_error_new(int http_status, const char *format, ...)
{
    struct error *error = xcalloc(1, sizeof *error);
    va_list arguments;

    va_start(arguments, format);
    error->message = text_vformat(format, arguments);
    va_end(arguments);
    error->kind = kind_of(http_status);
    error->http_status = http_status;
    return error;
}

/* These come as a 500, though the mistake is the client's. */
static bool is_mistake_of_client(const struct error *error)
{
    return api_is_schema_mismatch(error) ||
           text_contains_one_of(json_string(error->status, "message"),
                                CHOICES("request is too large", "larger than max",
                                        "failed to convert new object", "unable to convert"));
}

/* Validation has no code for this, and each kind has its own words. These are the usual ones. */
static bool speaks_of_immutability(const struct error *error)
{
    return api_is_invalid(error) && !api_is_denial(error) &&
           text_contains_one_of(json_string(error->status, "message"),
                                CHOICES(" immutable", "may not change", "cannot change",
                                        "may not be changed", "updates to statefulset spec",
                                        "field cannot be updated"));
}

static struct error *error_of_status(const cJSON *status, int code)
{
    /* A webhook or a policy chooses its own code. Taken at face value, these four would pass for an
     * outage or a race, and an update would wait for ever. */
    if (is_denial(status) && (code == HTTP_UNAUTHORIZED || code == HTTP_NOT_FOUND ||
                              code == HTTP_CONFLICT || code == HTTP_TOO_MANY_REQUESTS))
        code = HTTP_BAD_REQUEST;

    struct error *error = api_error_new(
        code, "%s", text_or(json_string(status, "message"), "the API server gave no reason"));
    error->status = cJSON_Duplicate(status, true);
    if (error->kind == ERROR_SERVER && is_mistake_of_client(error))
        error->kind = ERROR_REFUSED;
    if (speaks_of_immutability(error))
        error->kind = ERROR_IMMUTABLE;
    return error;
}

struct error *api_error_from_status(const cJSON *status)
{
    return error_of_status(status, (int)json_integer(status, "code", HTTP_SERVER_ERROR));
}

struct error *api_error_from_response(int code, const char *body, size_t length)
{
    OWNED(cJSON_Delete) cJSON *status = NULL;

    error_free(json_parse(body, length, &status));
    if (text_equal(json_string(status, "kind"), "Status"))
        return error_of_status(status, code);

    OWNED(free) char *excerpt = text_one_line(body, 120);
    return api_error_new(code, "HTTP %d %s", code, excerpt);
}

/* The server's own, which stay as they are when the message is reworded. */
static const char *words_of(const struct error *error)
{
    return json_string(error->status, "message");
}

bool api_is_not_found(const struct error *error)
{
    return error_is(error, ERROR_NOT_FOUND);
}

bool api_is_conflict(const struct error *error)
{
    return error_is(error, ERROR_CONFLICT);
}

bool api_is_forbidden(const struct error *error)
{
    return error_is(error, ERROR_FORBIDDEN);
}

bool api_lacks_right_silently(const struct error *error)
{
    return api_is_forbidden(error) && text_ends_with(words_of(error), "\" is forbidden: ");
}

bool api_lacks_right(const struct error *error)
{
    /* Matched closely: a policy's denial is a 403 too, and may quote a Secret. */
    const char *words = api_is_forbidden(error) ? text_or(words_of(error), "") : "";
    const char *verdict = strstr(words, "forbidden: ");

    return api_lacks_right_silently(error) ||
           (text_starts_with(verdict, "forbidden: User \"") &&
            text_contains(verdict, "\" cannot ")) ||
           (text_starts_with(verdict, "forbidden: user \"") &&
            text_contains(verdict, "is attempting to grant RBAC permissions"));
}

bool api_is_over_quota(const struct error *error)
{
    const char *words = api_is_forbidden(error) ? text_or(words_of(error), "") : "";

    return !api_is_denial(error) &&
           text_starts_with(strstr(words, "forbidden: "), "forbidden: exceeded quota: ");
}

bool api_is_expired(const struct error *error)
{
    return error_is(error, ERROR_EXPIRED) ||
           (error && text_contains(words_of(error), "Too large resource version"));
}

bool api_is_unreachable(const struct error *error)
{
    return error_is(error, ERROR_NO_ANSWER) || error_is(error, ERROR_THROTTLED) ||
           error_is(error, ERROR_UNAUTHORIZED);
}

bool api_is_schema_mismatch(const struct error *error)
{
    return error && text_contains(words_of(error), "failed to create typed patch object");
}

bool api_is_transient(const struct error *error)
{
    return api_is_unreachable(error) || error_is(error, ERROR_SERVER);
}

bool api_is_invalid(const struct error *error)
{
    return error && error->http_status == HTTP_INVALID;
}

bool api_is_refusal(const struct error *error)
{
    return error_is(error, ERROR_REFUSED) || error_is(error, ERROR_FORBIDDEN) ||
           error_is(error, ERROR_EXPIRED) || error_is(error, ERROR_IMMUTABLE);
}

bool api_is_denial(const struct error *error)
{
    return error && is_denial(error->status);
}

bool api_is_immutable(const struct error *error)
{
    return error_is(error, ERROR_IMMUTABLE);
}
