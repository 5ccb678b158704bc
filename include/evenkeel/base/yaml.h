/* YAML to JSON, with the meaning that kubectl gives it: YAML 1.1, merge keys, and the last of
 * two equal keys winning. Errors name the line and never quote the text, which may be secret. */
#pragma once

#include "evenkeel/base/json.h"

#define YAML_DEPTH_LIMIT 200

/* Per document. A value in a tree costs about 100 bytes however short its text, so a budget of
 * bytes alone does not bound memory. No object that the API server would take comes near this. */
#define YAML_VALUE_LIMIT ((size_t)2000000)

struct yaml_options {
    size_t first_line; /* what to call the first line of the text */
    size_t *budget;    /* bytes that may still be produced; an alias counts at every use */
};

/* Gets each document, an empty one as null, and may change it. */
typedef struct error *(*yaml_visitor)(void *context, cJSON *document);

/* `text` is UTF-8, or UTF-16 with a byte-order mark. When the budget runs out it is left at 0. */
MUST_USE struct error *yaml_read(const char *text, size_t length, struct yaml_options options,
                                 yaml_visitor visit, void *context);

/* One document, with no control characters in it but line feeds. The caller frees it. */
char *yaml_print(const cJSON *value);

/* The line on which a mapping from yaml_read() starts; 0 for any other value. */
size_t yaml_line(const cJSON *mapping);

/* What a scalar means. `tag` is NULL unless one was written; `plain` says that it was bare. */
MUST_USE struct error *yaml_resolve_scalar(const char *text, size_t length, const char *tag,
                                           bool plain, cJSON **value);
