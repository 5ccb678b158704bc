/* The types of YAML scalars, as the Go library under kubectl resolves them. */
#include "evenkeel/base/codec.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/yaml.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define TAG(name) "tag:yaml.org,2002:" name
#define DIGITS "0123456789"

static const char *const trues[] = {"y",    "Y",    "yes", "Yes", "YES", "true",
                                    "True", "TRUE", "on",  "On",  "ON",  NULL};
static const char *const falses[] = {"n",     "N",     "no",  "No",  "NO",  "false",
                                     "False", "FALSE", "off", "Off", "OFF", NULL};
static const char *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
static const char *const non_finite[] = {".inf", ".Inf", ".INF", ".nan", ".NaN", ".NAN", NULL};

static const char *skip_sign(const char *text)
{
    return text + (*text == '+' || *text == '-');
}

static char *without_underscores(const char *text)
{
    char *copy = text_copy(text);
    char *out = copy;

    for (; *text; text++)
        if (*text != '_')
            *out++ = *text;
    *out = '\0';
    return copy;
}

static cJSON *parse_integer(const char *text)
{
    static const struct {
        const char *prefix;
        int base;
        const char *digits;
    } notations[] = {
        {"0x", 16, DIGITS "abcdefABCDEF"},
        {"0o", 8, "01234567"},
        {"0b", 2, "01"},
        {"0", 8, "01234567"},
        {"", 10, DIGITS},
    };
    const char *digits = skip_sign(text);
    size_t row = 0;

    while (strncasecmp(digits, notations[row].prefix, strlen(notations[row].prefix)) != 0)
        row++;
    digits += strlen(notations[row].prefix);
    if (!*digits || digits[strspn(digits, notations[row].digits)] != '\0')
        return NULL;

    errno = 0;
    unsigned long long magnitude = strtoull(digits, NULL, notations[row].base);
    bool negative = *text == '-' && magnitude != 0;
    if (errno != 0 || (negative && magnitude > 1ULL << 63))
        return NULL;

    OWNED(free) char *literal = text_format("%s%llu", negative ? "-" : "", magnitude);
    return json_new_number(literal);
}

/* Whole numbers get neither point nor exponent, so that `replicas: 1e3` is an integer. */
static char *shortest_literal(double number)
{
    char literal[32] = "0";

    if (number == 0)
        return text_copy(literal);
    if (number == trunc(number) && fabs(number) < 1e15)
        return text_format("%.0f", number);
    for (int digits = 1; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(literal, sizeof literal, "%.*e", digits - 1, number);
        if (strtod(literal, NULL) == number)
            break;
    }
    if (fabs(number) < 1e-6 || fabs(number) >= 1e21)
        return text_copy(literal);

    int precision = (int)strcspn(skip_sign(literal), "e") - 2;
    int exponent = (int)strtol(strchr(literal, 'e') + 1, NULL, 10);
    return text_format("%.*f", MAX(MAX(precision, 0) - exponent, 0), number);
}

static cJSON *parse_float(const char *text)
{
    char *end = NULL;

    if (text[strspn(text, DIGITS "+-.eE")] != '\0')
        return NULL;

    double number = strtod(text, &end);
    if (end == text || *end != '\0' || !isfinite(number))
        return NULL;

    OWNED(free) char *literal = shortest_literal(number);
    return json_new_number(literal);
}

static cJSON *parse_number(const char *text)
{
    if (*text == '.')
        return parse_float(text);
    if (!isdigit((unsigned char)*text) && *text != '+' && *text != '-')
        return NULL;

    OWNED(free) char *bare = without_underscores(text);
    cJSON *integer = parse_integer(bare);
    return integer ? integer : parse_float(bare);
}

/* NULL for what can only be a string. */
static cJSON *parse_plain(const char *text, size_t length)
{
    if (length <= strlen("false")) {
        if (text_is_one_of(text, nulls))
            return cJSON_CreateNull();
        if (text_is_one_of(text, trues))
            return cJSON_CreateTrue();
        if (text_is_one_of(text, falses))
            return cJSON_CreateFalse();
    }
    return parse_number(text);
}

static struct error *resolve_binary(const char *text, cJSON **value)
{
    OWNED(buffer_done) struct buffer bytes = {0};

    TRY(error_wrap(base64_decode(text, &bytes), "!!binary"));
    *value = json_new_string(buffer_text(&bytes), bytes.length);
    return NULL;
}

static bool fits_tag(const cJSON *value, const char *tag)
{
    if (text_equal(tag, TAG("null")))
        return cJSON_IsNull(value);
    if (text_equal(tag, TAG("bool")))
        return cJSON_IsBool(value);
    return cJSON_IsNumber(value) || cJSON_IsRaw(value);
}

struct error *yaml_resolve_scalar(const char *text, size_t length, const char *tag, bool plain,
                                  cJSON **value)
{
    bool typed =
        tag && text_is_one_of(tag, CHOICES(TAG("null"), TAG("bool"), TAG("int"), TAG("float")));

    if (text_equal(tag, TAG("binary")))
        return resolve_binary(text, value);
    if (!typed && (tag || !plain)) {
        *value = json_new_string(text, length);
        return NULL;
    }
    if (*skip_sign(text) == '.' && text_is_one_of(skip_sign(text), non_finite))
        return error_new("JSON has no infinity and no NaN (quote the value if it is text)");

    OWNED(cJSON_Delete) cJSON *resolved = parse_plain(text, length);
    if (typed && !fits_tag(resolved, tag))
        return error_new("the value is no !!%s", tag + strlen(TAG("")));
    *value = resolved ? TAKE(resolved) : json_new_string(text, length);
    return NULL;
}
