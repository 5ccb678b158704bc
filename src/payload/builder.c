#include "evenkeel/payload/builder.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/yaml.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/manifest.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/payload/normalize.h"

#include <limits.h>
#include <string.h>

/* Unpacking this much takes about a tenth of a millisecond, and it is all that gzip looks back. */
#define CHUNK_SIZE (32 * KIB)

struct builder {
    struct revision *revision;
    const char *namespace;
    unsigned action; /* of the manifest being read */
    const char *file;
    int phase;

    struct buffer chunk;
    size_t first_in_chunk;
    struct list object_digests;
    size_t objects_seen;
    size_t bytes;
    size_t budget;
};

struct error *builder_new(const char *version, const cJSON *actions, const char *namespace,
                          struct builder **out)
{
    OWNED(builder_free) struct builder *builder = xcalloc(1, sizeof *builder);

    builder->revision = revision_new();
    builder->revision->version = text_copy(text_or(version, NULL));
    builder->namespace = namespace;
    builder->budget = MANIFEST_BUDGET;
    TRY(actions_parse(actions, &builder->revision->actions));
    TRY(actions_normalize_checks(&builder->revision->actions, namespace));
    *out = TAKE(builder);
    return NULL;
}

void builder_free(struct builder *builder)
{
    if (!builder)
        return;
    revision_free(builder->revision);
    buffer_done(&builder->chunk);
    list_clear(&builder->object_digests, free);
    free(builder);
}

void builder_limit_reading(struct builder *builder, size_t bytes)
{
    builder->budget = bytes;
}

bool builder_has_read_its_limit(const struct builder *builder)
{
    return builder->budget == 0;
}

static void seal_chunk(struct builder *builder)
{
    struct revision *revision = builder->revision;
    size_t start = revision->chunks.length;

    if (builder->chunk.length == 0)
        return;
    gzip_compress(builder->chunk.data, builder->chunk.length, &revision->chunks);
    buffer_done(&builder->chunk);
    for (; builder->first_in_chunk < revision->items.count; builder->first_in_chunk++) {
        struct item *item = revision->items.items[builder->first_in_chunk];

        item->chunk_start = (uint32_t)start;
        item->chunk_length = (uint32_t)(revision->chunks.length - start);
    }
}

char *builder_key_of(const struct builder *builder, const cJSON *object)
{
    const char *api_version = json_string(object, "apiVersion");
    const char *kind = json_string(object, "kind");
    const char *name = json_string(object, "metadata.name");
    OWNED(free) char *bare_key = key_for(api_version, kind, NULL, name);

    if (kind_is(kind_rules_for(bare_key), KIND_CLUSTER_SCOPED))
        return TAKE(bare_key);
    return key_for(api_version, kind,
                   text_or(json_string(object, "metadata.namespace"), builder->namespace), name);
}

static struct error *prepare(const struct builder *builder, cJSON *object, char **key)
{
    if (json_depth(object) > YAML_DEPTH_LIMIT)
        return error_new("nested past the limit of %d", YAML_DEPTH_LIMIT);
    TRY(normalize_object(object));
    *key = builder_key_of(builder, object);

    const struct kind_rules *rules = kind_rules_for(*key);
    OWNED(free) char *namespace = key_namespace(*key);
    if (rules->normalize)
        TRY(error_wrap(rules->normalize(object), "%s/%s", json_string(object, "kind"),
                       key_name(*key)));
    json_remove(json_member(object, "metadata"), "namespace");
    json_set_string(json_member(object, "metadata"), "namespace", namespace);
    json_canonicalize(object);
    return NULL;
}

static struct error *compare_with_twin(const struct builder *builder, const struct item *twin,
                                       uint64_t hash)
{
    if (twin->hash == hash)
        return NULL;

    OWNED(free) char *label = key_label(twin->key, builder->namespace);
    OWNED(free) char *place = item_place(twin);
    return error_new("%s is also at %s, with different content", label, place);
}

static void note_definition(struct revision *revision, struct item *item, const cJSON *object)
{
    const char *group = json_string(object, "spec.group");
    const char *kind = json_string(object, "spec.names.kind");

    if (!kind_is(item->rules, KIND_SCHEMA) || !group || !kind)
        return;

    OWNED(free) char *type = text_format("%s/%s", group, kind);
    map_put(&revision->defines, type, item);
}

static struct error *add(void *context, cJSON *object, size_t line)
{
    struct builder *builder = context;
    OWNED(free) char *key = NULL;

    TRY(prepare(builder, object, &key));

    OWNED(free) char *text = json_print(object);
    size_t length = strlen(text);
    uint64_t hash = hash_of(text, length);
    const struct item *twin = revision_find(builder->revision, key);

    builder->objects_seen++;
    if (twin)
        return compare_with_twin(builder, twin, hash);
    if (builder->revision->items.count == PAYLOAD_OBJECT_LIMIT)
        return payload_too_numerous();
    builder->bytes += length;
    if (builder->bytes > PAYLOAD_BYTE_LIMIT)
        return payload_too_large();

    if (builder->chunk.length + length > CHUNK_SIZE)
        seal_chunk(builder);

    struct item item = {
        .key = key,
        .api_version = json_string(object, "apiVersion"),
        .hash = hash,
        .action = builder->action,
        .phase = builder->phase,
        .every_revision = text_equal(object_annotation(object, ANNOTATION_RUN), "EveryRevision"),
        .replace = text_equal(object_annotation(object, ANNOTATION_REPLACE), "true"),
        .file = builder->file,
        .line = (uint32_t)line,
        .offset = (uint32_t)builder->chunk.length,
        .length = (uint32_t)length,
    };
    note_definition(builder->revision, revision_add(builder->revision, item), object);
    buffer_add(&builder->chunk, text, length);
    list_add(&builder->object_digests,
             text_format("%u %s\n", builder->action, digest_of(text, length).text));
    return NULL;
}

struct error *builder_add_manifest(struct builder *builder, unsigned action, const char *file,
                                   const struct buffer *bytes)
{
    builder->action = action;
    builder->file = file;
    return error_wrap(
        manifest_read(buffer_text(bytes), bytes->length, &builder->budget, add, builder), "%s",
        file);
}

struct error *builder_add_object(struct builder *builder, unsigned action, const char *file,
                                 cJSON *object)
{
    builder->action = action;
    builder->file = file;
    return error_wrap(manifest_read_document(object, 0, add, builder), "%s", file);
}

struct error *builder_add_rendered(struct builder *builder, struct item place, cJSON *object)
{
    builder->action = place.action;
    builder->file = place.file;
    builder->phase = place.phase;

    size_t bytes_before = builder->bytes;
    struct error *error = add(builder, object, place.line);

    builder->phase = 0;
    builder->budget -= MIN(builder->bytes - bytes_before, builder->budget);
    if (!error && builder->budget == 0)
        error = payload_too_large();
    if (!error)
        return NULL;

    OWNED(free) char *where = item_place(&place);
    return error_wrap(error, "%s", where);
}

void builder_set_release(struct builder *builder, unsigned action, struct rival release)
{
    action_set_release(&builder->revision->actions.at[action], release);
}

size_t builder_objects_kept(const struct builder *builder)
{
    return builder->revision->items.count;
}

size_t builder_objects_seen(const struct builder *builder)
{
    return builder->objects_seen;
}

static int compare_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* A hook may need the chart's CRDs, as Helm installs those first. */
static int turn_of(const struct item *item)
{
    return item->phase == 0 && item->rules->wave == WAVE_FOUNDATIONS ? INT_MIN : item->phase;
}

static int compare_items(const void *left, const void *right)
{
    const struct item *a = left;
    const struct item *b = right;

    if (a->action != b->action)
        return a->action < b->action ? -1 : 1;
    if (turn_of(a) != turn_of(b))
        return turn_of(a) < turn_of(b) ? -1 : 1;
    if (a->rules->wave != b->rules->wave)
        return a->rules->wave < b->rules->wave ? -1 : 1;
    if (a->chunk_start != b->chunk_start)
        return a->chunk_start < b->chunk_start ? -1 : 1;
    return a->offset < b->offset ? -1 : 1;
}

/* Of what the payload means, so that comments, layout and the order of objects do not count.
 * To change this is to start an update of every Stack. */
static struct digest digest_of_content(struct builder *builder)
{
    OWNED(cJSON_Delete) cJSON *head = cJSON_CreateObject();
    OWNED(buffer_done) struct buffer content = {0};

    json_set(head, "actions", actions_to_json(&builder->revision->actions));
    json_set_string(head, "version", builder->revision->version);

    OWNED(free) char *head_text = json_print(head);
    buffer_printf(&content, "%s\n", head_text);
    list_sort(&builder->object_digests, compare_text);
    LIST_FOREACH (char, line, &builder->object_digests)
        buffer_add_text(&content, line);
    return digest_of(content.data, content.length);
}

/* A hook runs once for each render that differs, even if its own manifest is the same. */
static void tie_hooks_to_their_actions(struct revision *revision)
{
    uint64_t sums[ACTION_LIMIT] = {0};

    LIST_FOREACH (struct item, item, &revision->items)
        sums[item->action] += item->hash;
    LIST_FOREACH (struct item, item, &revision->items)
        if (item->phase != 0 && kind_is(item->rules, KIND_RUN_ONCE))
            item->hash =
                hash_of((uint64_t[]){item->hash, sums[item->action]}, 2 * sizeof(uint64_t));
}

struct revision *builder_finish(struct builder *builder, cJSON *sources)
{
    struct revision *revision = builder->revision;

    seal_chunk(builder);
    buffer_shrink(&revision->chunks);
    list_sort(&revision->items, compare_items);
    tie_hooks_to_their_actions(revision);
    revision->sources = sources;
    revision->digest = digest_of_content(builder);
    if (!revision->version)
        revision->version = text_copy_n(digest_hex(&revision->digest), SHORT_DIGEST_LENGTH);
    return TAKE(builder->revision);
}
