#include "evenkeel/payload/manifest.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/yaml.h"

#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define WHITE_SPACE " \t\r\n"
#define TAR_MAGIC_OFFSET 257

/* What is left to read. The text ends with a line feed and a NUL. */
struct reading {
    const char *at;
    const char *end;
    size_t line;
    size_t *budget;
    manifest_visitor visit;
    void *context;
};

struct error *payload_too_large(void)
{
    return error_new("the payload passes the limit of %zu MiB", PAYLOAD_BYTE_LIMIT / MIB);
}

struct error *payload_too_numerous(void)
{
    return error_new("the payload passes the limit of %d objects", PAYLOAD_OBJECT_LIMIT);
}

static struct error *exhaust(size_t *budget)
{
    *budget = 0;
    return payload_too_large();
}

static struct error *at_line(struct error *error, size_t line)
{
    return line > 0 ? error_wrap(error, "line %zu", line) : error;
}

static bool is_list(const cJSON *document)
{
    const cJSON *items = json_member(document, "items");

    return (cJSON_IsArray(items) || cJSON_IsNull(items)) &&
           text_ends_with(json_string(document, "kind"), "List");
}

/* The items of a typed list, such as a RoleList, need not repeat their kind. */
static void inherit_type(cJSON *item, const cJSON *list)
{
    const char *list_kind = json_string(list, "kind");
    OWNED(free) char *kind = text_copy_n(list_kind, strlen(list_kind) - strlen("List"));

    if (!cJSON_IsObject(item) || json_member(item, "kind") || json_member(item, "apiVersion"))
        return;
    json_set_string(item, "kind", kind);
    json_set_string(item, "apiVersion", json_string(list, "apiVersion"));
}

struct error *manifest_read_document(cJSON *document, size_t line, manifest_visitor visit,
                                     void *context)
{
    cJSON *item = NULL;

    if (yaml_line(document) > 0)
        line = yaml_line(document);
    if (cJSON_IsNull(document))
        return NULL;
    if (text_contains(cJSON_GetStringValue(document), ":" NO_BREAK_SPACE))
        return at_line(error_new("a colon is followed by a no-break space, not by a space"), line);
    if (text_starts_with(cJSON_GetStringValue(document), "//"))
        return at_line(error_new("// starts no comment in JSON or YAML (use #)"), line);
    if (!cJSON_IsObject(document))
        return at_line(error_new("expected a Kubernetes object, but found %s",
                                 cJSON_IsArray(document) ? "a bare list" : "plain text"),
                       line);
    if (!is_list(document))
        return at_line(visit(context, document, line), line);

    cJSON_ArrayForEach (item, json_member(document, "items")) {
        inherit_type(item, document);
        TRY(manifest_read_document(item, line, visit, context));
    }
    return NULL;
}

static void move_to(struct reading *reading, const char *position)
{
    for (; reading->at < position; reading->at++)
        reading->line += *reading->at == '\n';
}

/* How far cJSON may read, which builds its whole tree before anyone can count it. */
static const char *json_horizon(const struct reading *reading)
{
    const char *at = reading->at;

    for (size_t values = 0; at < reading->end && values < YAML_VALUE_LIMIT; at++)
        values += *at == ',' || *at == '[' || *at == '{';
    return at;
}

/* Stops at the first thing that is not JSON, and leaves that to be read as YAML. */
static struct error *read_json_documents(struct reading *reading)
{
    const char *horizon = reading->at;

    for (const char *start; *(start = reading->at + strspn(reading->at, WHITE_SPACE)) == '{';) {
        size_t used = 0;

        move_to(reading, start);
        OWNED(cJSON_Delete)
        cJSON *document =
            horizon > start ? json_parse_first(start, (size_t)(horizon - start), &used) : NULL;
        if (!document) {
            const char *tried = horizon;

            horizon = json_horizon(reading);
            if (horizon <= tried)
                return NULL;
            continue;
        }
        if (!text_is_utf8(start, used))
            return at_line(error_new("the JSON that starts here is not in UTF-8"), reading->line);
        if (used >= *reading->budget)
            return exhaust(reading->budget);
        *reading->budget -= used;
        json_canonicalize(document);
        TRY(manifest_read_document(document, reading->line, reading->visit, reading->context));
        move_to(reading, start + used);
    }
    return NULL;
}

static struct error *visit_yaml_document(void *context, cJSON *document)
{
    const struct reading *reading = context;

    return manifest_read_document(document, reading->line, reading->visit, reading->context);
}

static const char *next_line(const struct reading *reading, const char *line)
{
    return (const char *)memchr(line, '\n', (size_t)(reading->end - line)) + 1;
}

static bool is_separator(const char *line)
{
    return strncmp(line, "---", 3) == 0 && strchr("#\r\n", line[3 + strspn(line + 3, " \t")]);
}

/* Split before parsing, as kubectl does. That is why files joined by `cat` may each keep their
 * byte-order mark. */
static struct error *read_yaml_documents(struct reading *reading)
{
    while (reading->at < reading->end) {
        struct yaml_options options = {.first_line = reading->line, .budget = reading->budget};
        const char *stop = reading->at;

        while (stop < reading->end && !is_separator(stop))
            stop = next_line(reading, stop);

        OWNED(error_free)
        struct error *error = stop == reading->at
                                  ? NULL
                                  : yaml_read(reading->at, (size_t)(stop - reading->at), options,
                                              visit_yaml_document, reading);
        if (error)
            return *reading->budget == 0 ? payload_too_large() : TAKE(error);
        move_to(reading, stop < reading->end ? next_line(reading, stop) : stop);
    }
    return NULL;
}

static bool has_bytes_at(const struct buffer *text, size_t offset, const char *bytes)
{
    return text->length >= offset + strlen(bytes) &&
           memcmp(text->data + offset, bytes, strlen(bytes)) == 0;
}

bool manifest_is_archive(const struct buffer *bytes)
{
    char start[TAR_MAGIC_OFFSET + sizeof "ustar"] = "";

    if (gzip_detect(bytes->data, bytes->length))
        gzip_peek(bytes->data, bytes->length, start, sizeof start - 1);
    else
        memcpy(start, buffer_text(bytes), MIN(bytes->length, sizeof start - 1));
    return text_equal(start + TAR_MAGIC_OFFSET, "ustar") && strlen(start) < TAR_MAGIC_OFFSET;
}

struct error *manifest_decode(const char *bytes, size_t length, size_t limit, struct buffer *text)
{
    if (gzip_detect(bytes, length))
        TRY(gzip_decompress(bytes, length, limit, text));
    else
        buffer_add(text, bytes, length);

    if (has_bytes_at(text, 0, "\xff\xfe") || has_bytes_at(text, 0, "\xfe\xff")) {
        OWNED(buffer_done) struct buffer wide = *text;

        *text = (struct buffer){0};
        TRY(utf16_decode(wide.data, wide.length, text));
    }
    if (has_bytes_at(text, 0, UTF8_MARK))
        buffer_drop_front(text, strlen(UTF8_MARK));
    if (text->length == 0 || text->data[text->length - 1] != '\n')
        buffer_add_text(text, "\n"); /* as kubectl does, and it shows in a final block scalar */
    return NULL;
}

struct error *manifest_read(const char *bytes, size_t length, size_t *budget,
                            manifest_visitor visit, void *context)
{
    OWNED(buffer_done) struct buffer text = {0};
    size_t limit = MIN(*budget, UNPACKED_BYTE_LIMIT);
    OWNED(error_free) struct error *error = manifest_decode(bytes, length, limit, &text);

    if (error && text.length > limit && limit < UNPACKED_BYTE_LIMIT)
        return exhaust(budget);
    TRY(TAKE(error));

    struct reading reading = {text.data, text.data + text.length, 1, budget, visit, context};
    TRY(read_json_documents(&reading));
    return read_yaml_documents(&reading);
}
