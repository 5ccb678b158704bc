#include "evenkeel/base/error.h"

#include "evenkeel/base/text.h"

struct error *error_new(const char *format, ...)
{
    struct error *error = xcalloc(1, sizeof *error);
    va_list arguments;

    va_start(arguments, format);
    error->message = text_vformat(format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_of_kind(enum error_kind kind, const char *format, ...)
{
    struct error *error = xcalloc(1, sizeof *error);
    va_list arguments;

    va_start(arguments, format);
    error->message = text_vformat(format, arguments);
    va_end(arguments);
    error->kind = kind;
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    va_list arguments;

    if (!error)
        return NULL;

    va_start(arguments, format);
    OWNED(free) char *context = text_vformat(format, arguments);
    va_end(arguments);
    text_replace(&error->message, text_format("%s: %s", context, error->message));
    return error;
}

struct error *error_copy(const struct error *error)
{
    if (!error)
        return NULL;

    struct error *copy = error_of_kind(error->kind, "%s", error->message);
    copy->http_status = error->http_status;
    copy->status = cJSON_Duplicate(error->status, true);
    return copy;
}

void error_replace(struct error **slot, struct error *error)
{
    error_free(*slot);
    *slot = error;
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    cJSON_Delete(error->status);
    free(error);
}
