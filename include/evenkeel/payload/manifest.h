/* Reads a manifest as kubectl does: YAML or JSON, several documents, lists, UTF-8 or UTF-16, and
 * gzip around any of them. Errors name the line. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/json.h"

#define PAYLOAD_OBJECT_LIMIT 20000
#define PAYLOAD_BYTE_LIMIT (128 * MIB)
#define UNPACKED_BYTE_LIMIT (256 * MIB)

/* Gets each object, with the line on which it starts or 0, and may change it. */
typedef struct error *(*manifest_visitor)(void *context, cJSON *object, size_t line);

/* `budget` is shared by all the manifests of a payload, and starts at MANIFEST_BUDGET. It bounds
 * the work of reading, which the objects that result do not: they may be repeats. */
#define MANIFEST_BUDGET (2 * PAYLOAD_BYTE_LIMIT)

MUST_USE struct error *manifest_read(const char *bytes, size_t length, size_t *budget,
                                     manifest_visitor visit, void *context);

/* Visits a parsed document: itself or, if it is a list, its items. */
MUST_USE struct error *manifest_read_document(cJSON *document, size_t line, manifest_visitor visit,
                                              void *context);

/* The first step of reading: to UTF-8 that ends with a line feed, and at most `limit` unpacked. */
MUST_USE struct error *manifest_decode(const char *bytes, size_t length, size_t limit,
                                       struct buffer *text);

/* Whether it is a tar or a tar.gz, by its first bytes. */
bool manifest_is_archive(const struct buffer *bytes);

MUST_USE struct error *payload_too_large(void);
MUST_USE struct error *payload_too_numerous(void);
