/* A chart from a Helm repository's index, or from a registry. */
#include "evenkeel/render/fetch.h"

#include "evenkeel/base/hash.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/url.h"
#include "evenkeel/base/yaml.h"
#include "evenkeel/render/semver.h"

struct search {
    const char *name;
    const char *range;
    bool has_name;
    cJSON *best; /* its entry in the index */
};

static struct error *search_index(void *context, cJSON *index)
{
    struct search *search = context;
    const cJSON *entries = json_member(json_member(index, "entries"), search->name);
    const cJSON *best = NULL;
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, entries)
        if (semver_is_better(json_string(entry, "version"), json_string(best, "version"),
                             search->range))
            best = entry;
    search->has_name |= entries != NULL;
    if (best && !search->best)
        search->best = cJSON_Duplicate(best, true);
    return NULL;
}

static struct error *choose(const struct fetch *fetch, const struct buffer *index,
                            const char *range, cJSON **entry)
{
    struct search search = {text_or(json_string(fetch->settings, "name"), ""), .range = range};
    size_t budget = DOWNLOAD_LIMIT;
    struct error *error = yaml_read(buffer_text(index), index->length,
                                    (struct yaml_options){1, &budget}, search_index, &search);

    *entry = search.best;
    TRY(error_wrap(error, "index.yaml"));
    if (!search.has_name)
        return error_new("the repository has no chart %s", search.name);
    return *entry ? NULL : error_new("the chart %s has no version %s", search.name, range);
}

static struct error *download(struct fetch *fetch, const char *index_url, const cJSON *entry)
{
    const char *link = cJSON_GetStringValue(cJSON_GetArrayItem(json_member(entry, "urls"), 0));
    const char *listed = json_string(entry, "digest");
    OWNED(free) char *expected = text_format("sha256:%s", text_or(listed, ""));
    OWNED(free) char *url = link ? url_resolve(index_url, link) : NULL;
    OWNED(web_reply_done) struct web_reply reply = {0};

    json_set_string(json_ensure_object(fetch->head, "resolved"), "version",
                    json_string(entry, "version"));
    if (fetch_resolves_to(fetch, "digest", expected))
        return NULL;
    if (!url)
        return error_new("the index gives no URL for the chart");
    TRY(web_get(&fetch->web, (struct web_query){.url = url}, &reply));
    if (!text_is_empty(listed))
        TRY(fetch_verify(&reply.body, listed, "the chart"));
    if (fetch_resolves_to(fetch, "digest", digest_of(reply.body.data, reply.body.length).text))
        return NULL;
    return task_message_add_file(fetch->result, fetch->head, "chart.tgz", &reply.body);
}

struct error *fetch_chart(struct fetch *fetch)
{
    const char *repository = text_or(json_string(fetch->settings, "repository"), "");
    const char *range = text_or(json_string(fetch->settings, "version"), "*");
    bool in_registry = text_starts_with(repository, "oci://");
    OWNED(free)
    char *url =
        text_format("%s%s%s", repository, text_ends_with(repository, "/") ? "" : "/",
                    in_registry ? text_or(json_string(fetch->settings, "name"), "") : "index.yaml");
    OWNED(web_reply_done) struct web_reply reply = {0};
    OWNED(cJSON_Delete) cJSON *entry = NULL;

    if (!semver_range_is_valid(range))
        return error_new("%s is no version, and no range such as ^1.2 or >=1.2 <2", range);
    if (in_registry)
        return fetch_oci(fetch, url, range);

    web_authorize(&fetch->web, url, web_authorization(fetch->credentials));
    TRY(web_get_whole(&fetch->web, (struct web_query){url, .etag = fetch->validator}, &reply));
    if (reply.code == 304) {
        json_set_string(fetch->head, "validator", fetch->validator);
        fetch_resolves_to(fetch, "digest", json_string(fetch->known, "digest"));
        return NULL;
    }
    json_set_string(fetch->head, "validator", map_get(&reply.headers, "etag"));
    TRY(choose(fetch, &reply.body, range, &entry));
    return download(fetch, url, entry);
}
