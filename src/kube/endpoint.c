#include "evenkeel/kube/endpoint.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/url.h"
#include "evenkeel/kube/credentials.h"

#include <string.h>

DEFINE_OWNED(CURLU, curl_url_cleanup)
DEFINE_OWNED(char, curl_free)

struct endpoint {
    struct kube_config *config;
    struct credentials credentials;
    char *base_url; /* with no slash at the end */
    char *host;
    struct curl_slist *connect_to; /* the real address, where the URL has tls-server-name */
};

/* libcurl verifies the name in the URL, so the name goes there and the address beside it. */
static struct error *use_server_name(struct endpoint *endpoint, CURLU *url)
{
    OWNED(curl_free) char *host = NULL;

    curl_url_get(url, CURLUPART_HOST, &host, 0);
    if (curl_url_set(url, CURLUPART_HOST, endpoint->config->tls_server_name, 0) != CURLUE_OK)
        return error_new("tls-server-name is no host name");

    OWNED(free) char *rule = text_format("::%s:", host);
    endpoint->connect_to = must_allocate(curl_slist_append(NULL, rule));
    return NULL;
}

static struct error *parse_server(struct endpoint *endpoint)
{
    OWNED(curl_url_cleanup) CURLU *url = must_allocate(curl_url());
    OWNED(curl_free) char *text = NULL;
    OWNED(url_done) struct url parts = {0};

    TRY(error_wrap(url_parse(endpoint->config->server, &parts), "the server's address"));
    endpoint->host = text_format("%s:%d", parts.host, parts.port);
    curl_url_set(url, CURLUPART_URL, endpoint->config->server, CURLU_DEFAULT_SCHEME);
    if (endpoint->config->tls_server_name)
        TRY(use_server_name(endpoint, url));
    curl_url_get(url, CURLUPART_URL, &text, 0);
    if (!text_starts_with(text, "https://") && !text_starts_with(text, "http://"))
        return error_new("the server's address must start with https:// or http://");
    endpoint->base_url = text_copy_n(text, strlen(text) - (text_ends_with(text, "/") ? 1 : 0));
    return NULL;
}

struct error *endpoint_new(struct kube_config *config, struct endpoint **out)
{
    OWNED(endpoint_free) struct endpoint *endpoint = xcalloc(1, sizeof *endpoint);

    endpoint->config = config;
    TRY(parse_server(endpoint));
    TRY(credentials_obtain(config, NULL, &endpoint->credentials));
    endpoint->credentials.obtained_ms = clock_steady_ms();
    *out = TAKE(endpoint);
    return NULL;
}

void endpoint_free(struct endpoint *endpoint)
{
    if (!endpoint)
        return;
    kube_config_free(endpoint->config);
    credentials_done(&endpoint->credentials);
    free(endpoint->base_url);
    free(endpoint->host);
    curl_slist_free_all(endpoint->connect_to);
    free(endpoint);
}

static void set_pem(CURL *easy, CURLoption option, char *pem)
{
    if (!pem)
        return;

    struct curl_blob blob = {.data = pem, .len = strlen(pem), .flags = CURL_BLOB_COPY};
    curl_easy_setopt(easy, option, &blob);
}

static void set_tls(const struct endpoint *endpoint, CURL *easy)
{
    const struct kube_config *config = endpoint->config;

    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, config->skip_verify ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, config->skip_verify ? 0L : 2L);
    if (config->ca_pem) {
        /* Otherwise the system's roots stay trusted beside the cluster's. */
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        set_pem(easy, CURLOPT_CAINFO_BLOB, config->ca_pem);
    }
    set_pem(easy, CURLOPT_SSLCERT_BLOB, endpoint->credentials.certificate_pem);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, endpoint->credentials.key_pem);
}

void endpoint_prepare(struct endpoint *endpoint, const char *path, CURL *easy,
                      struct curl_slist **headers)
{
    OWNED(free) char *url = text_format("%s%s", endpoint->base_url, path);

    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, endpoint->connect_to);
    curl_easy_setopt(easy, CURLOPT_PROXY, endpoint->config->proxy_url);
    if (!text_starts_with(url, "https://"))
        return; /* like kubectl, never send credentials in the clear */

    set_tls(endpoint, easy);
    if (endpoint->credentials.authorization) {
        OWNED(free)
        char *header = text_format("Authorization: %s", endpoint->credentials.authorization);
        *headers = must_allocate(curl_slist_append(*headers, header));
    }
}

void endpoint_access(const struct endpoint *endpoint, struct access *access)
{
    access_init(access, endpoint->config, &endpoint->credentials);
}

const char *endpoint_host(const struct endpoint *endpoint)
{
    return endpoint->host;
}

const struct kube_config *endpoint_config(const struct endpoint *endpoint)
{
    return endpoint->config;
}

struct credentials *endpoint_credentials(struct endpoint *endpoint)
{
    return &endpoint->credentials;
}
