#include "evenkeel/base/url.h"

#include "evenkeel/base/text.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

DEFINE_OWNED(CURLU, curl_url_cleanup)
DEFINE_OWNED(char, curl_free)

static char *part_of(CURLU *url, CURLUPart part)
{
    OWNED(curl_free) char *text = NULL;

    curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
    return text_copy(text);
}

struct error *url_parse(const char *text, struct url *url)
{
    OWNED(curl_url_cleanup) CURLU *parsed = must_allocate(curl_url());

    if (curl_url_set(parsed, CURLUPART_URL, text, CURLU_DEFAULT_SCHEME | CURLU_NON_SUPPORT_SCHEME))
        return error_new("it is no URL");

    OWNED(free) char *host = part_of(parsed, CURLUPART_HOST);
    OWNED(free) char *port = part_of(parsed, CURLUPART_PORT);
    OWNED(free) char *password = part_of(parsed, CURLUPART_PASSWORD);
    const char *bare = text_or(host, "") + (text_starts_with(host, "[") ? 1 : 0);
    *url = (struct url){
        .scheme = part_of(parsed, CURLUPART_SCHEME),
        .host = text_copy_n(bare, strcspn(bare, "]")),
        .port = (int)strtol(text_or(port, "0"), NULL, 10),
        .path = part_of(parsed, CURLUPART_PATH),
        .has_password = password != NULL,
    };
    return NULL;
}

char *url_resolve(const char *base, const char *link)
{
    OWNED(curl_url_cleanup) CURLU *url = must_allocate(curl_url());
    OWNED(curl_free) char *text = NULL;

    if (!curl_url_set(url, CURLUPART_URL, base, 0) && !curl_url_set(url, CURLUPART_URL, link, 0))
        curl_url_get(url, CURLUPART_URL, &text, 0);
    return text_copy(text);
}

void url_done(struct url *url)
{
    free(url->scheme);
    free(url->host);
    free(url->path);
    *url = (struct url){0};
}
