#include "secrecy.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/yaml.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/kinds.h"
#include "evenkeel/payload/manifest.h"

#include <string.h>

/* Shorter ones would hit every other word. */
#define SHORTEST_SECRET 4

static void note_text(struct list *secrets, const char *text)
{
    OWNED(free) char *lines = text_copy(text);
    char *rest = lines;

    if (strlen(text) >= SHORTEST_SECRET)
        list_add(secrets, base64_encode(text, strlen(text)));

    /* Line by line and between quotes, since a quotation may escape those. */
    for (const char *piece; (piece = strsep(&rest, "\r\n\t\"\\"));)
        if (strlen(piece) >= SHORTEST_SECRET)
            list_add(secrets, text_copy(piece));
}

static void note_scalars(struct list *secrets, const cJSON *value)
{
    const cJSON *child = NULL;

    if (cJSON_IsString(value)) {
        note_text(secrets, value->valuestring);
    } else if (cJSON_IsNumber(value) || cJSON_IsRaw(value)) {
        OWNED(free) char *text = json_print(value);

        note_text(secrets, text);
    }
    cJSON_ArrayForEach (child, value)
        note_scalars(secrets, child);
}

static struct error *note_document(void *secrets, cJSON *document)
{
    if (!cJSON_IsObject(document) && !cJSON_IsNull(document))
        return error_new("values must be a map");
    if (secrets)
        note_scalars(secrets, document);
    return NULL;
}

struct error *secrecy_note_values(struct list *secrets, const char *text, bool is_secret)
{
    size_t budget = MANIFEST_BUDGET;

    return yaml_read(text, strlen(text), (struct yaml_options){1, &budget}, note_document,
                     is_secret ? secrets : NULL);
}

void secrecy_note_objects(struct list *secrets, const struct objects *objects)
{
    LIST_FOREACH (struct rendered, rendered, &objects->all) {
        OWNED(cJSON_Delete) cJSON *object = rendered_object(rendered);
        OWNED(free)
        char *key = key_for(text_or(json_string(object, "apiVersion"), "v1"),
                            text_or(json_string(object, "kind"), ""), NULL, "");

        if (kind_is(kind_rules_for(key), KIND_SECRET)) {
            note_scalars(secrets, json_member(object, "data"));
            note_scalars(secrets, json_member(object, "stringData"));
        }
    }
}

static int longest_first(const void *a, const void *b)
{
    return (strlen(a) < strlen(b)) - (strlen(a) > strlen(b));
}

void secrecy_redact(struct list *secrets, struct error *error)
{
    list_sort(secrets, longest_first);
    LIST_FOREACH (char, secret, secrets)
        text_replace(&error->message, text_substitute(error->message, secret, "***"));
}
