/* JSON as YAML, for people to read. */
#include "evenkeel/base/yaml.h"

#include "evenkeel/base/text.h"

#include <string.h>
#include <yaml.h>

static int write_to_buffer(void *buffer, unsigned char *bytes, size_t length)
{
    buffer_add(buffer, bytes, length);
    return 1;
}

/* A string that would be read back as something else needs its quotes. */
static yaml_scalar_style_t style_of(const struct buffer *text)
{
    OWNED(cJSON_Delete) cJSON *meaning = NULL;

    error_free(yaml_resolve_scalar(buffer_text(text), text->length, NULL, true, &meaning));
    if (strchr(buffer_text(text), '\n'))
        return YAML_LITERAL_SCALAR_STYLE;
    return cJSON_IsString(meaning) && !text_equal(text->data, "<<")
               ? YAML_ANY_SCALAR_STYLE
               : YAML_DOUBLE_QUOTED_SCALAR_STYLE;
}

static int add_scalar(yaml_document_t *document, const struct buffer *text,
                      yaml_scalar_style_t style)
{
    return yaml_document_add_scalar(document, NULL, (yaml_char_t *)buffer_text(text),
                                    (int)text->length, style);
}

static int add_value(yaml_document_t *document, const cJSON *value)
{
    OWNED(buffer_done) struct buffer text = {0};
    const cJSON *child = NULL;

    if (json_is_any_string(value)) {
        json_string_bytes(value, &text);
        return add_scalar(document, &text, style_of(&text));
    }
    if (!cJSON_IsObject(value) && !cJSON_IsArray(value)) {
        OWNED(free) char *literal = json_print(value);

        buffer_add_text(&text, literal);
        return add_scalar(document, &text, YAML_PLAIN_SCALAR_STYLE);
    }

    int node = cJSON_IsArray(value)
                   ? yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE)
                   : yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);
    cJSON_ArrayForEach (child, value) {
        OWNED(cJSON_Delete)
        cJSON *name = cJSON_IsObject(value) ? cJSON_CreateString(child->string) : NULL;

        if (name)
            yaml_document_append_mapping_pair(document, node, add_value(document, name),
                                              add_value(document, child));
        else
            yaml_document_append_sequence_item(document, node, add_value(document, child));
    }
    return node;
}

char *yaml_print(const cJSON *value)
{
    struct buffer text = {0};
    yaml_document_t document;
    yaml_emitter_t emitter;

    yaml_document_initialize(&document, NULL, NULL, NULL, true, true);
    add_value(&document, value);
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, write_to_buffer, &text);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    yaml_emitter_dump(&emitter, &document);
    yaml_emitter_delete(&emitter);
    return buffer_take(&text);
}
