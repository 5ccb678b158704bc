/* An artifact from a registry, as Flux, ORAS and Helm push them: each layer is a file. */
#include "evenkeel/render/fetch.h"

#include "evenkeel/base/hash.h"
#include "evenkeel/base/text.h"
#include "evenkeel/render/registry.h"
#include "evenkeel/render/semver.h"

#include <string.h>

#define ACCEPT_MANIFESTS                                                                           \
    "Accept: application/vnd.oci.image.manifest.v1+json, "                                         \
    "application/vnd.docker.distribution.manifest.v2+json, "                                       \
    "application/vnd.oci.image.index.v1+json"
#define TITLE "org.opencontainers.image.title"
#define TAG_PAGE_LIMIT 100

static void exchange_letters(char *text, char from, char to)
{
    for (char *at = text; (at = strchr(at, from));)
        *at = to;
}

/* A tag cannot hold the "+" of a version, so Helm writes "_". */
static void consider_tags(const cJSON *page, const char *range, char **best)
{
    const cJSON *tag = NULL;

    cJSON_ArrayForEach (tag, json_member(page, "tags")) {
        OWNED(free) char *version = text_copy(text_or(cJSON_GetStringValue(tag), ""));

        exchange_letters(version, '_', '+');
        if (semver_is_better(version, *best, range))
            text_replace(best, TAKE(version));
    }
}

static struct error *choose_version(struct registry *registry, const char *range, char **version)
{
    OWNED(free) char *next = text_copy("tags/list");

    for (int pages = 0; next && pages < TAG_PAGE_LIMIT; pages++) {
        OWNED(web_reply_done) struct web_reply reply = {0};
        OWNED(cJSON_Delete) cJSON *page = NULL;

        TRY(registry_get(registry, (struct web_query){.url = next}, &reply));
        TRY(error_wrap(json_parse(buffer_text(&reply.body), reply.body.length, &page),
                       "the list of tags"));
        consider_tags(page, range, version);

        const char *link = map_get(&reply.headers, "link");
        text_replace(&next, text_starts_with(link, "<")
                                ? text_copy_n(link + 1, strcspn(link + 1, ">"))
                                : NULL);
    }
    if (next)
        return error_new("the list of tags has more than %d pages", TAG_PAGE_LIMIT);
    return *version ? NULL : error_new("the chart has no version %s", range);
}

static struct error *fetch_layer(struct fetch *fetch, struct registry *registry, const cJSON *layer)
{
    const char *digest = text_or(json_string(layer, "digest"), "");
    const char *title = json_member_string(json_member(layer, "annotations"), TITLE);
    OWNED(free)
    char *hex =
        text_url_escape(text_starts_with(digest, "sha256:") ? digest + strlen("sha256:") : digest);
    OWNED(free) char *path = text_format("./blobs/sha256:%s", hex);
    OWNED(free) char *untitled = text_format("layer-%.12s.yaml", hex);
    OWNED(web_reply_done) struct web_reply reply = {0};

    if (text_contains(json_string(layer, "mediaType"), "helm.chart.provenance"))
        return NULL;
    TRY(registry_get(registry, (struct web_query){.url = path}, &reply));
    TRY(fetch_verify(&reply.body, digest, "a layer"));
    return task_message_add_file(fetch->result, fetch->head, text_or(title, untitled), &reply.body);
}

static struct error *fetch_artifact(struct fetch *fetch, struct registry *registry,
                                    const char *target)
{
    OWNED(free) char *path = text_format("./manifests/%s", target);
    struct web_query query = {path, .head_only = true, .header = ACCEPT_MANIFESTS};
    bool pinned = strchr(target, ':') != NULL;
    OWNED(web_reply_done) struct web_reply reply = {0};
    OWNED(cJSON_Delete) cJSON *manifest = NULL;
    const cJSON *layer = NULL;

    /* A HEAD does not count against the limits that registries set on pulls. */
    if (fetch->known && !pinned)
        TRY(registry_get(registry, query, &reply));
    if (fetch_resolves_to(fetch, "digest",
                          pinned ? target : map_get(&reply.headers, "docker-content-digest")))
        return NULL;

    query.head_only = false;
    TRY(registry_get(registry, query, &reply));
    if (pinned)
        TRY(fetch_verify(&reply.body, target, "the manifest"));
    if (fetch_resolves_to(fetch, "digest", digest_of(reply.body.data, reply.body.length).text))
        return NULL;
    TRY(error_wrap(json_parse(buffer_text(&reply.body), reply.body.length, &manifest),
                   "the manifest"));
    if (!cJSON_IsArray(json_member(manifest, "layers")))
        return error_new("it has no layers: is it an index of container images?");
    cJSON_ArrayForEach (layer, json_member(manifest, "layers"))
        TRY(fetch_layer(fetch, registry, layer));
    return NULL;
}

struct error *fetch_oci(struct fetch *fetch, const char *image, const char *range)
{
    OWNED(reference_done) struct reference reference = {0};
    OWNED(registry_done) struct registry registry = {0};

    TRY(reference_parse(image, &reference));
    registry_init(&registry, &fetch->web, &reference, fetch->credentials);
    if (range) {
        text_replace(&reference.target, NULL);
        TRY(choose_version(&registry, range, &reference.target));
        json_set_string(json_ensure_object(fetch->head, "resolved"), "version", reference.target);
        exchange_letters(reference.target, '+', '_');
    }
    return fetch_artifact(fetch, &registry, reference.target);
}
