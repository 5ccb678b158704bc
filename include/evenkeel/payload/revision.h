/* A rendered payload with its version and its actions.
 *
 * The objects lie in small compressed chunks, and an index says all that planning needs. So a
 * repair unpacks one chunk and parses one object, however large the payload. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/hash.h"
#include "evenkeel/base/list.h"
#include "evenkeel/base/map.h"
#include "evenkeel/payload/actions.h"
#include "evenkeel/payload/kinds.h"

#define SHORT_DIGEST_LENGTH 12
#define REVISION_FORMAT 1

/* One object in the index. Its strings belong to the revision. */
struct item {
    const char *key;
    const char *api_version;
    const struct kind_rules *rules;
    uint64_t hash; /* of the whole manifest; for a hook that runs once, of its whole action */
    unsigned action;
    int phase; /* of a Helm hook: below 0 before the action's other objects, above 0 after them */
    bool every_revision;
    bool replace;
    bool repeated; /* it turned out to have the key of another item */

    const char *file; /* where the user wrote it */
    uint32_t line;

    uint32_t chunk_start; /* in `chunks` */
    uint32_t chunk_length;
    uint32_t offset; /* in the chunk, unpacked */
    uint32_t length;
};

struct revision {
    struct digest digest;
    char *version; /* or the short digest */
    cJSON *sources;
    struct actions actions;
    struct list items;  /* by action, phase and wave, then as written */
    struct map by_key;  /* to the item */
    struct map types;   /* each "GROUP/Kind", to the first item of it */
    struct map defines; /* each "GROUP/Kind" that has its CRD here, to that CRD's item */
    struct map strings;
    struct buffer chunks;
};

/* Remembers the last chunk that it unpacked. A zeroed one is ready for use. */
struct item_reader {
    const struct revision *revision;
    uint32_t chunk_start;
    struct buffer unpacked;
};

struct revision *revision_new(void);
void revision_free(struct revision *revision);
DEFINE_OWNED(struct revision, revision_free)

/* Copies `item` and its strings into the index. Its key must be new. */
struct item *revision_add(struct revision *revision, struct item item);

/* NULL if either is missing. */
const struct item *revision_find(const struct revision *revision, const char *key);

/* Whether evenkeel-render had a part in it, so that it cannot simply be made again. */
bool revision_is_rendered(const struct revision *revision);

/* The items of one action are items[*first] up to, and not including, items[*end]. */
void revision_span(const struct revision *revision, size_t action, size_t *first, size_t *end);

/* The scope of a custom kind is known only once the cluster serves it. Until then its keys hold a
 * namespace, and this takes it out, or puts it back if the kind is defined anew. */
void revision_set_scope(struct revision *revision, const char *type, bool namespaced);

/* "ConfigMap web, key app.yaml, line 12" */
char *item_place(const struct item *item);

/* The text is canonical JSON, lent until the reader's next use, and not NUL-terminated. */
MUST_USE struct error *item_text(struct item_reader *reader, const struct revision *revision,
                                 const struct item *item, const char **text);
MUST_USE struct error *item_read(struct item_reader *reader, const struct revision *revision,
                                 const struct item *item, cJSON **object);
void item_reader_done(struct item_reader *reader);
DEFINE_OWNED_VALUE(item_reader_done)

/* The stored form; docs/storage.md describes it. */
void revision_encode(const struct revision *revision, struct buffer *bytes);
MUST_USE struct error *revision_decode(const struct buffer *bytes, struct revision **revision);
