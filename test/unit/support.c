#include "support.h"

#include "evenkeel/kube/api_error.h"

#include <string.h>

char *with_double_quotes(const char *text)
{
    char *copy = text_copy(text);

    for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    return copy;
}

cJSON *json_of(const char *format, ...)
{
    cJSON *value = NULL;
    va_list arguments;

    va_start(arguments, format);
    OWNED(free) char *text = text_vformat(format, arguments);
    va_end(arguments);

    text_replace(&text, with_double_quotes(text));
    assert_ok(error_wrap(json_parse(text, strlen(text), &value), "%s", text));
    return value;
}

struct error *status_error(int code, const char *message)
{
    OWNED(cJSON_Delete) cJSON *status = cJSON_CreateObject();

    json_set_integer(status, "code", code);
    json_set_string(status, "message", message);
    return api_error_from_status(status);
}

void check_ok(struct error *error, const char *file, int line)
{
    if (error)
        _assert_string_equal(error->message, "(no error)", file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (!text_contains(text, part))
        _assert_string_equal(text_or(text, "(nothing)"), part, file, line);
}

void check_error(struct error *error, const char *part, const char *file, int line)
{
    _assert_true(error != NULL, "an error is expected", file, line);
    check_contains(error ? error->message : NULL, part, file, line);
    error_free(error);
}

void check_text(char *text, const char *expected, const char *file, int line)
{
    _assert_string_equal(text ? text : "(null)", expected, file, line);
    free(text);
}

static char *canonical_text(const cJSON *value)
{
    OWNED(cJSON_Delete) cJSON *copy = value ? cJSON_Duplicate(value, true) : cJSON_CreateNull();

    json_canonicalize(copy);
    return json_print(copy);
}

void check_json(const cJSON *value, const char *expected, const char *file, int line)
{
    OWNED(cJSON_Delete) cJSON *wanted = json_of("%s", expected);
    OWNED(free) char *wanted_text = canonical_text(wanted);

    check_text(canonical_text(value), wanted_text, file, line);
}
