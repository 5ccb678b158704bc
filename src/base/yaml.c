#include "evenkeel/base/yaml.h"

#include "evenkeel/base/map.h"
#include "evenkeel/base/text.h"

#include <limits.h>
#include <string.h>
#include <yaml.h>

struct anchor {
    cJSON *value;
    size_t bytes;
    size_t nodes;
    size_t depth;
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    const char *text;
    struct yaml_options options;
    struct map anchors; /* of the current document */
    size_t nodes;       /* in the current document and its anchors */
};

static struct error *read_node(struct reader *reader, size_t depth, cJSON **value);

static size_t current_line(const struct reader *reader)
{
    return reader->options.first_line + reader->event.start_mark.line;
}

static struct error *at_current_line(const struct reader *reader, struct error *error)
{
    return error_wrap(error, "line %zu", current_line(reader));
}

/* libyaml's words for some mistakes do not say what to change. kubectl accepts a few of these,
 * such as "it\'s" and [a:], and libyaml has no option for that. */
static const char *explain_problem(const yaml_parser_t *parser)
{
    if (parser->error == YAML_READER_ERROR && text_contains(parser->problem, "UTF-8"))
        return "found a byte that is not UTF-8 (save the file as UTF-8, comments included)";
    if (parser->error != YAML_SCANNER_ERROR)
        return NULL;
    if (*parser->buffer.pointer == '\t')
        return "found a tab, where YAML indents with spaces";
    if (*parser->buffer.pointer == '`')
        return "found a backtick (remove a Markdown code fence, or put the value in quotes)";
    if (text_equal(parser->problem, "found character that cannot start any token"))
        return "a value starts with a character that YAML reserves, such as @ or % (put it in "
               "quotes)";
    if (text_equal(parser->problem, "found unknown escape character"))
        return "a backslash in double quotes starts no escape that YAML knows (write ' without "
               "a backslash, and a backslash as \\\\)";
    if (text_equal(parser->problem, "found unexpected ':'"))
        return "a colon ends a value inside [ ] or { } (put the value in quotes, or a space after "
               "the colon)";
    return NULL;
}

static struct error *syntax_error(const struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    size_t line = reader->options.first_line + parser->problem_mark.line;
    const char *explanation = explain_problem(parser);

    /* Mistakes of encoding are found ahead of the parser, and come with an offset only. */
    if (parser->error == YAML_READER_ERROR)
        for (size_t i = 0; i < parser->problem_offset; i++)
            line += reader->text[i] == '\n';
    if (explanation)
        return error_new("line %zu: %s", line, explanation);
    if (parser->context)
        return error_new("line %zu: %s %s from line %zu", line, parser->problem, parser->context,
                         reader->options.first_line + parser->context_mark.line);
    return error_new("line %zu: %s", line, text_or(parser->problem, "invalid YAML"));
}

static struct error *advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ? NULL : syntax_error(reader);
}

static struct error *charge(struct reader *reader, size_t bytes, size_t nodes)
{
    size_t *budget = reader->options.budget;

    reader->nodes += nodes;
    if (reader->nodes > YAML_VALUE_LIMIT)
        return at_current_line(
            reader, error_new("the document passes the limit of %zu values", YAML_VALUE_LIMIT));
    *budget -= MIN(bytes, *budget);
    return *budget > 0 ? NULL : at_current_line(reader, error_new("too large"));
}

static struct error *check_depth(const struct reader *reader, size_t depth)
{
    if (depth <= YAML_DEPTH_LIMIT)
        return NULL;
    return at_current_line(reader, error_new("nested past the limit of %d", YAML_DEPTH_LIMIT));
}

static void anchor_free(void *pointer)
{
    struct anchor *anchor = pointer;

    if (anchor)
        cJSON_Delete(anchor->value);
    free(anchor);
}

static struct error *read_alias(struct reader *reader, size_t depth, cJSON **value)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const struct anchor *anchor = map_get(&reader->anchors, name);

    if (!anchor)
        return at_current_line(
            reader, error_new("an alias names no anchor (quote a value that starts with *)"));
    TRY(check_depth(reader, depth + anchor->depth));
    TRY(charge(reader, anchor->bytes, anchor->nodes));
    *value = cJSON_Duplicate(anchor->value, true);
    return NULL;
}

static struct error *read_scalar(struct reader *reader, cJSON **value)
{
    const yaml_event_t *event = &reader->event;

    TRY(charge(reader, event->data.scalar.length + 1, 1));
    return at_current_line(
        reader, yaml_resolve_scalar((const char *)event->data.scalar.value,
                                    event->data.scalar.length, (const char *)event->data.scalar.tag,
                                    event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE, value));
}

static struct error *read_sequence(struct reader *reader, size_t depth, cJSON *array)
{
    for (;;) {
        cJSON *element = NULL;

        TRY(advance(reader));
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return NULL;
        TRY(read_node(reader, depth, &element));
        cJSON_AddItemToArray(array, element);
    }
}

/* Members are only appended here. json_canonicalize() later keeps the last of each name, so the
 * mappings of a merged list go in from the back, to let the first one win. */
static bool merge_into(cJSON *object, cJSON *merged)
{
    if (cJSON_IsObject(merged)) {
        while (merged->child)
            cJSON_AddItemToArray(object, cJSON_DetachItemViaPointer(merged, merged->child));
        return true;
    }
    while (cJSON_IsArray(merged) && merged->child) {
        OWNED(cJSON_Delete) cJSON *last = cJSON_DetachItemViaPointer(merged, merged->child->prev);

        if (!cJSON_IsObject(last) || !merge_into(object, last))
            return false;
    }
    return cJSON_IsArray(merged);
}

static bool at_merge_key(const struct reader *reader)
{
    const yaml_event_t *event = &reader->event;

    return event->type == YAML_SCALAR_EVENT &&
           event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           text_equal((const char *)event->data.scalar.value, "<<");
}

static struct error *read_key(struct reader *reader, size_t depth, char **name)
{
    OWNED(cJSON_Delete) cJSON *key = NULL;

    TRY(read_node(reader, depth, &key));
    if (cJSON_IsString(key))
        *name = TAKE(key->valuestring);
    else if (cJSON_IsObject(key))
        return at_current_line(
            reader, error_new("a mapping is used as a key (is this a template, with {{ }}?)"));
    else if (cJSON_IsArray(key) || cJSON_IsNull(key) || json_is_any_string(key))
        return at_current_line(reader, error_new("a key must be text, a number or a boolean"));
    else
        *name = json_print(key);
    return NULL;
}

static struct error *read_member(struct reader *reader, size_t depth, cJSON *object)
{
    bool merges = at_merge_key(reader);
    OWNED(free) char *name = NULL;
    OWNED(cJSON_Delete) cJSON *value = NULL;

    TRY(read_key(reader, depth, &name));
    TRY(advance(reader));
    TRY(read_node(reader, depth, &value));
    if (!merges)
        cJSON_AddItemToObject(object, name, TAKE(value));
    else if (!merge_into(object, value))
        return at_current_line(reader, error_new("<< takes a mapping or a list of mappings"));
    return NULL;
}

static struct error *read_mapping(struct reader *reader, size_t depth, cJSON *object)
{
    object->valueint = (int)MIN(current_line(reader), INT_MAX); /* unused in objects */
    for (;;) {
        TRY(advance(reader));
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return NULL;
        TRY(read_member(reader, depth, object));
    }
}

static struct error *read_collection(struct reader *reader, size_t depth, cJSON **value)
{
    bool is_mapping = reader->event.type == YAML_MAPPING_START_EVENT;
    OWNED(cJSON_Delete) cJSON *collection = is_mapping ? cJSON_CreateObject() : cJSON_CreateArray();

    TRY(check_depth(reader, depth + 1));
    TRY(charge(reader, 2, 1));
    TRY(is_mapping ? read_mapping(reader, depth + 1, collection)
                   : read_sequence(reader, depth + 1, collection));
    *value = TAKE(collection);
    return NULL;
}

static const char *anchor_name(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return (const char *)event->data.scalar.anchor;
    if (event->type == YAML_MAPPING_START_EVENT)
        return (const char *)event->data.mapping_start.anchor;
    return (const char *)event->data.sequence_start.anchor;
}

/* Reads the node that starts at the current event, inside `depth` collections. */
static struct error *read_node(struct reader *reader, size_t depth, cJSON **value)
{
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth, value);

    OWNED(free) char *name = text_copy(anchor_name(&reader->event));
    OWNED(cJSON_Delete) cJSON *node = NULL;
    size_t budget_before = *reader->options.budget;
    size_t nodes_before = reader->nodes;

    TRY(reader->event.type == YAML_SCALAR_EVENT ? read_scalar(reader, &node)
                                                : read_collection(reader, depth, &node));
    if (name) {
        struct anchor anchor = {
            .bytes = budget_before - *reader->options.budget,
            .nodes = reader->nodes - nodes_before,
            .depth = json_depth(node),
        };

        TRY(charge(reader, anchor.bytes, anchor.nodes)); /* the copy is memory too */
        anchor.value = cJSON_Duplicate(node, true);
        anchor_free(map_put(&reader->anchors, name,
                            memcpy(xmalloc(sizeof anchor), &anchor, sizeof anchor)));
    }
    *value = TAKE(node);
    return NULL;
}

static struct error *read_documents(struct reader *reader, yaml_visitor visit, void *context)
{
    for (;;) {
        OWNED(cJSON_Delete) cJSON *document = NULL;

        TRY(advance(reader));
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return NULL;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;

        reader->nodes = 0;
        map_clear(&reader->anchors, anchor_free);
        TRY(advance(reader));
        TRY(read_node(reader, 0, &document));
        json_canonicalize(document);
        TRY(visit(context, document));
    }
}

struct error *yaml_read(const char *text, size_t length, struct yaml_options options,
                        yaml_visitor visit, void *context)
{
    struct reader reader = {.text = text, .options = options};

    if (!yaml_parser_initialize(&reader.parser))
        must_allocate(NULL);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, length);

    struct error *error = read_documents(&reader, visit, context);
    map_clear(&reader.anchors, anchor_free);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return error;
}

size_t yaml_line(const cJSON *mapping)
{
    return cJSON_IsObject(mapping) ? (size_t)mapping->valueint : 0;
}
