/* Between JSON text and cJSON trees, without changing any value on the way. */
#include "evenkeel/base/buffer.h"
#include "evenkeel/base/json.h"
#include "evenkeel/base/text.h"

#include <ctype.h>
#include <string.h>

/* cJSON prints integers of up to this many digits as they are, and may round anything else. */
#define EXACT_DIGITS 15

/* Walks text that cJSON has accepted, from one string or number to the next. */
struct scanner {
    const char *at;
    const char *end;
};

struct token {
    const char *start;
    size_t length;
    bool has_nul;
};

static bool is_small_integer(const char *literal, size_t length)
{
    size_t sign = literal[0] == '-' ? 1 : 0;

    for (size_t i = sign; i < length; i++)
        if (!isdigit((unsigned char)literal[i]))
            return false;
    return length - sign <= EXACT_DIGITS;
}

static struct token scan_string(struct scanner *scanner)
{
    struct token token = {.start = memchr(scanner->at, '"', (size_t)(scanner->end - scanner->at))};
    const char *at = token.start + 1;

    for (; *at != '"'; at++) {
        if (*at == '\\') {
            at++;
            token.has_nul |= *at == 'u' && strncmp(at, "u0000", 5) == 0;
        }
    }
    scanner->at = at + 1;
    token.length = (size_t)(scanner->at - token.start);
    return token;
}

static struct token scan_number(struct scanner *scanner)
{
    while (*scanner->at != '-' && !isdigit((unsigned char)*scanner->at))
        scanner->at++;

    const char *start = scanner->at;
    while (scanner->at < scanner->end && *scanner->at && strchr("0123456789+-.eE", *scanner->at))
        scanner->at++;
    return (struct token){.start = start, .length = (size_t)(scanner->at - start)};
}

static void make_raw(cJSON *value, struct token token)
{
    value->type = cJSON_Raw;
    text_replace(&value->valuestring, text_copy_n(token.start, token.length));
}

/* Goes through the tree and its text side by side. False for a member name with U+0000, which
 * cJSON has no way to hold. */
static bool restore_exact_values(cJSON *value, struct scanner *scanner)
{
    cJSON *child = NULL;

    if (cJSON_IsString(value)) {
        struct token token = scan_string(scanner);
        if (token.has_nul)
            make_raw(value, token);
    } else if (cJSON_IsNumber(value)) {
        struct token token = scan_number(scanner);
        if (!is_small_integer(token.start, token.length))
            make_raw(value, token);
    }
    cJSON_ArrayForEach (child, value) {
        if (cJSON_IsObject(value) && scan_string(scanner).has_nul)
            return false;
        if (!restore_exact_values(child, scanner))
            return false;
    }
    return true;
}

cJSON *json_parse_first(const char *text, size_t length, size_t *used)
{
    const char *end = text;
    OWNED(cJSON_Delete) cJSON *value = cJSON_ParseWithLengthOpts(text, length, &end, false);
    struct scanner scanner = {.at = text, .end = end};
    const char *raw_nul = memchr(text, '\0', (size_t)(end - text));

    *used = (size_t)((raw_nul ? raw_nul : end) - text);
    if (!value || raw_nul)
        return NULL;
    if (!restore_exact_values(value, &scanner)) {
        *used = (size_t)(scanner.at - text);
        return NULL;
    }
    return TAKE(value);
}

struct error *json_parse(const char *text, size_t length, cJSON **value)
{
    size_t used = 0;
    OWNED(cJSON_Delete) cJSON *parsed = json_parse_first(text, length, &used);

    while (parsed && used < length && isspace((unsigned char)text[used]))
        used++;
    if (!parsed || used < length)
        return error_new("invalid JSON at byte %zu", used);
    *value = TAKE(parsed);
    return NULL;
}

/* YAML refuses these, or takes them for line breaks, unless they are escaped. */
static bool troubles_yaml(unsigned long codepoint)
{
    return (codepoint >= 0x7f && codepoint <= 0x9f) || codepoint == 0x2028 || codepoint == 0x2029 ||
           codepoint == 0xfeff || codepoint == 0xfffe || codepoint == 0xffff;
}

char *json_print(const cJSON *value)
{
    OWNED(free) char *text = must_allocate(cJSON_PrintUnformatted(value));
    struct buffer escaped = {0};
    size_t length = strlen(text);
    size_t copied = 0;

    for (size_t at = 0; at < length;) {
        unsigned long codepoint = (unsigned char)text[at];
        size_t size = codepoint < 0x80 ? 1 : text_decode_utf8(text + at, length - at, &codepoint);

        if (size == 0 || troubles_yaml(codepoint)) {
            buffer_add(&escaped, text + copied, at - copied);
            buffer_printf(&escaped, "\\u%04lx", size == 0 ? 0xfffd : codepoint);
            copied = at + MAX(size, 1);
        }
        at += MAX(size, 1);
    }
    if (copied == 0)
        return TAKE(text);
    buffer_add(&escaped, text + copied, length - copied);
    return buffer_take(&escaped);
}

cJSON *json_new_string(const char *bytes, size_t length)
{
    if (!memchr(bytes, '\0', length)) {
        OWNED(free) char *text = text_copy_n(bytes, length);
        return cJSON_CreateString(text);
    }

    OWNED(buffer_done) struct buffer literal = {0};
    buffer_add_text(&literal, "\"");
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)bytes[i] < 0x20 || bytes[i] == '"' || bytes[i] == '\\')
            buffer_printf(&literal, "\\u%04x", (unsigned)bytes[i]);
        else
            buffer_add(&literal, &bytes[i], 1);
    }
    buffer_add_text(&literal, "\"");
    return cJSON_CreateRaw(literal.data);
}

cJSON *json_new_number(const char *literal)
{
    if (is_small_integer(literal, strlen(literal)))
        return cJSON_CreateNumber(strtod(literal, NULL));
    return cJSON_CreateRaw(literal);
}

void json_string_bytes(const cJSON *value, struct buffer *bytes)
{
    if (cJSON_IsString(value))
        buffer_add_text(bytes, value->valuestring);
    if (!cJSON_IsRaw(value))
        return;

    /* cJSON does the unescaping, one stretch between two NULs at a time. */
    for (const char *start = value->valuestring + 1, *at = start; *start; start = at) {
        while (*at != '"' && !text_starts_with(at, "\\u0000"))
            at += *at == '\\' ? 2 : 1;

        OWNED(free) char *literal = text_format("\"%.*s\"", (int)(at - start), start);
        OWNED(cJSON_Delete) cJSON *stretch = cJSON_Parse(literal);

        buffer_add_text(bytes, text_or(cJSON_GetStringValue(stretch), ""));
        if (*at == '"')
            return;
        buffer_add(bytes, "", 1);
        at += strlen("\\u0000");
    }
}

void json_lines_add(struct buffer *lines, cJSON *value)
{
    OWNED(free) char *text = json_print(value);

    buffer_add_text(lines, text);
    buffer_add_text(lines, "\n");
    cJSON_Delete(value);
}

struct error *json_lines_next(const char **at, cJSON **value)
{
    const char *end = strchr(*at, '\n');

    if (!end)
        return error_new("it is cut off");
    TRY(json_parse(*at, (size_t)(end - *at), value));
    *at = end + 1;
    return NULL;
}
