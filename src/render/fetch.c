#include "evenkeel/render/fetch.h"

#include "evenkeel/base/hash.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/url.h"

#include <string.h>
#include <strings.h>

bool fetch_resolves_to(struct fetch *fetch, const char *name, const char *value)
{
    bool unchanged = !text_is_empty(value) && text_equal(json_string(fetch->known, name), value);

    json_set_string(json_ensure_object(fetch->head, "resolved"), name, value);
    json_set(fetch->head, "unchanged", cJSON_CreateBool(unchanged));
    return unchanged;
}

struct error *fetch_verify(const struct buffer *bytes, const char *expected, const char *what)
{
    struct digest found = digest_of(bytes->data, bytes->length);

    if (strcasecmp(expected, found.text) == 0 || strcasecmp(expected, digest_hex(&found)) == 0)
        return NULL;
    return error_new("wrong checksum: %s is %s, not %s", what, found.text, expected);
}

/* For messages. It must not make a manifest pass for a chart or a kustomization. */
static char *file_name_in(const char *text)
{
    OWNED(url_done) struct url url = {0};

    error_free(url_parse(text, &url));

    const char *slash = strrchr(text_or(url.path, ""), '/');
    return text_one_line(text_or(slash ? slash + 1 : NULL, "download"), 100);
}

static struct error *fetch_http(struct fetch *fetch)
{
    const char *checksum = json_string(fetch->settings, "sha256");
    struct web_query query = {json_string(fetch->settings, "url"), .etag = fetch->validator};
    OWNED(web_reply_done) struct web_reply reply = {0};

    if (checksum && fetch_resolves_to(fetch, "digest", json_string(fetch->known, "digest")))
        return NULL;
    web_authorize(&fetch->web, query.url, web_authorization(fetch->credentials));
    TRY(checksum ? web_get(&fetch->web, query, &reply) : web_get_whole(&fetch->web, query, &reply));
    if (reply.code == 304) {
        json_set_string(fetch->head, "validator", fetch->validator);
        fetch_resolves_to(fetch, "digest", json_string(fetch->known, "digest"));
        return NULL;
    }
    if (checksum)
        TRY(fetch_verify(&reply.body, checksum, "the download"));
    json_set_string(fetch->head, "validator", map_get(&reply.headers, "etag"));
    if (fetch_resolves_to(fetch, "digest", digest_of(reply.body.data, reply.body.length).text))
        return NULL;

    OWNED(free) char *name = file_name_in(query.url);
    json_set(fetch->head, "everyFile", cJSON_CreateTrue());
    return task_message_add_file(fetch->result, fetch->head, name, &reply.body);
}

static struct error *fetch_by_kind(struct fetch *fetch, const char *kind)
{
    if (text_equal(kind, "http"))
        return fetch_http(fetch);
    if (text_equal(kind, "oci"))
        return fetch_oci(fetch, text_or(json_string(fetch->settings, "image"), ""), NULL);
    if (text_equal(kind, "git"))
        return fetch_git(fetch);
    return text_equal(kind, "chart") ? fetch_chart(fetch) : error_new("unknown kind of source");
}

struct error *fetch_run(const struct task_message *task, struct task_message *result, cJSON *head)
{
    struct fetch fetch = {
        .settings = json_member(task->head, "settings"),
        .credentials = json_member(task->head, "credentials"),
        .known = json_member(task->head, "known"),
        .validator = json_string(task->head, "validator"),
        .result = result,
        .head = head,
    };
    struct error *error =
        web_init(&fetch.web, fetch.credentials, json_bool(task->head, "insecure", false));

    if (!error)
        error = fetch_by_kind(&fetch, json_string(task->head, "fetch"));
    web_done(&fetch.web);
    return error;
}
