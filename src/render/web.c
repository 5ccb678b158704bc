#include "evenkeel/render/web.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/file.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/url.h"
#include "evenkeel/render/address.h"
#include "evenkeel/task/message.h"
#include "evenkeel/version.h"

#include <ctype.h>
#include <curl/curl.h>
#include <string.h>
#include <strings.h>

#define REDIRECT_LIMIT 10
#define CONNECT_TIMEOUT_SECONDS 15L
#define SILENCE_SECONDS 30L
#define HEADER_LIMIT 200

DEFINE_OWNED(struct curl_slist, curl_slist_free_all)

struct exchange {
    struct web_reply *reply;
    bool too_large;
    bool link_local;
    char failure[CURL_ERROR_SIZE];
};

static struct error *write_ca_file(const char *own)
{
    OWNED(buffer_done) struct buffer bundle = {0};
    const char *roots = curl_version_info(CURLVERSION_NOW)->cainfo;

    if (!text_contains(own, "-----BEGIN CERTIFICATE-----"))
        return error_new("ca.crt holds no certificate in PEM");
    if (roots)
        error_free(file_read(roots, &bundle));
    buffer_printf(&bundle, "\n%s\n", own);
    return file_write(CA_FILE, bundle.data, bundle.length);
}

struct error *web_init(struct web *web, const cJSON *credentials, bool insecure)
{
    const char *ca = json_member_string(credentials, "ca.crt");

    *web = (struct web){must_allocate(curl_easy_init()), insecure, .has_ca_file = ca != NULL};
    return ca ? write_ca_file(ca) : NULL;
}

void web_done(struct web *web)
{
    curl_easy_cleanup(web->easy);
    free(web->origin);
    free(web->authorization);
    *web = (struct web){0};
}

static char *origin_of(const char *text)
{
    OWNED(url_done) struct url url = {0};

    error_free(url_parse(text, &url));
    return text_format("%s://%s:%d", text_or(url.scheme, ""), text_or(url.host, ""), url.port);
}

void web_authorize(struct web *web, const char *url, char *authorization)
{
    text_replace(&web->origin, origin_of(url));
    text_replace(&web->authorization, authorization);
}

bool web_is_home(const struct web *web, const char *url)
{
    OWNED(free) char *origin = origin_of(url);

    return web->origin && strcasecmp(origin, web->origin) == 0;
}

/* A Secret made by `echo` or from a file ends with a line break that nobody means. */
static char *first_line_of(const cJSON *credentials, const char *key)
{
    const char *value = text_or(json_string(credentials, key), "");

    return text_copy_n(value, strcspn(value, "\r\n"));
}

char *web_authorization(const cJSON *credentials)
{
    OWNED(free) char *token = first_line_of(credentials, "bearerToken");
    OWNED(free) char *user = first_line_of(credentials, "username");
    OWNED(free) char *password = first_line_of(credentials, "password");
    OWNED(free) char *pair = text_format("%s:%s", user, password);
    OWNED(free) char *encoded = base64_encode(pair, strlen(pair));

    if (*token)
        return text_format("Bearer %s", token);
    return *user || *password ? text_format("Basic %s", encoded) : NULL;
}

void web_reply_done(struct web_reply *reply)
{
    free(reply->url);
    map_clear(&reply->headers, free);
    buffer_done(&reply->body);
    *reply = (struct web_reply){0};
}

static size_t take_header(char *line, size_t size, size_t count, void *context)
{
    struct map *headers = &((struct exchange *)context)->reply->headers;
    OWNED(free) char *name = text_copy_n(line, size * count);
    char *value = strchr(name, ':');

    if (value && map_count(headers) < HEADER_LIMIT) {
        *value++ = '\0';
        value += strspn(value, " \t");
        for (char *letter = name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        free(map_put(headers, name, text_copy_n(value, strcspn(value, "\r\n"))));
    }
    return size * count;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;

    exchange->too_large = exchange->reply->body.length + size * count > DOWNLOAD_LIMIT;
    if (exchange->too_large)
        return 0;
    buffer_add(&exchange->reply->body, bytes, size * count);
    return size * count;
}

/* Here, because it is the address that counts, and a name can resolve anew at any time. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    struct exchange *exchange = context;

    (void)purpose;
    if (!address_is_link_local(&address->addr))
        return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    exchange->link_local = true;
    return CURL_SOCKET_BAD;
}

static void add_header(struct curl_slist **headers, const char *name, const char *value)
{
    OWNED(free) char *line = value ? text_format("%s%s", name, value) : NULL;
    OWNED(free) char *safe = line ? text_one_line(line, strlen(line)) : NULL;

    if (safe)
        *headers = must_allocate(curl_slist_append(*headers, safe));
}

static void set_options(const struct web *web, struct exchange *exchange)
{
    CURL *easy = web->easy;

    curl_easy_setopt(easy, CURLOPT_USERAGENT, "evenkeel/" EVENKEEL_VERSION);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, exchange->failure);
    curl_easy_setopt(easy, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)DOWNLOAD_LIMIT);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, SILENCE_SECONDS);
    if (web->has_ca_file)
        curl_easy_setopt(easy, CURLOPT_CAINFO, CA_FILE);
}

static struct error *check_url(const struct web *web, const struct url *url)
{
    if (text_equal(url->scheme, "http") && !web->insecure)
        return error_new("plain HTTP needs insecure: true");
    if (!text_is_one_of(url->scheme, CHOICES("http", "https")))
        return error_new("only https:// and http:// are followed");
    if (url->has_password)
        return error_new("a password belongs in the Secret of secretRef, not in the URL");
    return address_text_is_link_local(url->host) ? address_refusal(url->host) : NULL;
}

static struct error *explain(const struct exchange *exchange, CURLcode result, const char *host)
{
    if (exchange->too_large || result == CURLE_FILESIZE_EXCEEDED)
        return error_new("the download passes the limit of %zu MiB", DOWNLOAD_LIMIT / MIB);
    if (exchange->link_local)
        return address_refusal(host);
    if (result == CURLE_PARTIAL_FILE)
        return error_new("the download was cut off");
    return error_new("%s%s", text_or(exchange->failure, curl_easy_strerror(result)),
                     result == CURLE_PEER_FAILED_VERIFICATION
                         ? " (a private CA goes in ca.crt of secretRef)"
                         : "");
}

static struct error *ask_once(struct web *web, struct web_query query, struct web_reply *reply)
{
    OWNED(url_done) struct url url = {0};
    OWNED(curl_slist_free_all) struct curl_slist *headers = NULL;
    struct exchange exchange = {.reply = reply};
    long version = 0;

    TRY(url_parse(reply->url, &url));
    TRY(check_url(web, &url));
    add_header(&headers,
               "Authorization: ", web_is_home(web, reply->url) ? web->authorization : NULL);
    add_header(&headers, "If-None-Match: ", query.etag);
    add_header(&headers, "", query.header);
    curl_easy_reset(web->easy);
    curl_easy_setopt(web->easy, CURLOPT_URL, reply->url);
    curl_easy_setopt(web->easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(web->easy, CURLOPT_NOBODY, (long)query.head_only);
    set_options(web, &exchange);

    CURLcode result = curl_easy_perform(web->easy);
    curl_easy_setopt(web->easy, CURLOPT_ERRORBUFFER, NULL);
    if (result != CURLE_OK)
        return explain(&exchange, result, url.host);
    curl_easy_getinfo(web->easy, CURLINFO_RESPONSE_CODE, &reply->code);
    curl_easy_getinfo(web->easy, CURLINFO_HTTP_VERSION, &version);
    reply->delimited = version >= CURL_HTTP_VERSION_2_0 ||
                       map_has(&reply->headers, "content-length") ||
                       map_has(&reply->headers, "transfer-encoding");
    return NULL;
}

/* Without its query, which may be a signature, and without a password. */
static struct error *at_url(struct error *error, const char *text)
{
    OWNED(url_done) struct url url = {0};
    OWNED(error_free) struct error *malformed = error ? url_parse(text, &url) : NULL;

    if (!error || malformed)
        return error;
    return error_wrap(error, "%s://%s:%d%s", url.scheme, url.host, url.port, url.path);
}

struct error *web_ask(struct web *web, struct web_query query, struct web_reply *reply)
{
    const char *next = query.url;

    for (int redirects = 0; next; redirects++) {
        char *url = text_copy(next);

        web_reply_done(reply);
        reply->url = url;
        if (redirects > REDIRECT_LIMIT)
            return at_url(error_new("more than %d redirects", REDIRECT_LIMIT), query.url);
        TRY(at_url(ask_once(web, query, reply), url));
        curl_easy_getinfo(web->easy, CURLINFO_REDIRECT_URL, &next);
    }
    return NULL;
}

struct error *web_failure(const struct web_reply *reply)
{
    const char *meaning = reply->code == 404 ? ", not found" : "";

    if (reply->code == 200 || reply->code == 304)
        return NULL;
    if (reply->code == 401 || reply->code == 403)
        meaning = ", the credentials are missing or wrong";
    return at_url(error_new("HTTP %ld%s", reply->code, meaning), reply->url);
}

struct error *web_get(struct web *web, struct web_query query, struct web_reply *reply)
{
    TRY(web_ask(web, query, reply));
    if (reply->code == 304 && !query.etag)
        return at_url(error_new("HTTP 304, which was not asked for"), reply->url);
    return web_failure(reply);
}

/* Half a manifest is still a manifest, and would prune the other half. Where the end of the
 * connection is all that ends the body, it has to arrive the same twice. */
struct error *web_get_whole(struct web *web, struct web_query query, struct web_reply *reply)
{
    OWNED(web_reply_done) struct web_reply again = {0};

    TRY(web_get(web, query, reply));
    if (reply->delimited || reply->code == 304)
        return NULL;
    TRY(web_get(web, query, &again));
    if (again.body.length != reply->body.length)
        return at_url(error_new("the download was cut off"), reply->url);
    return NULL;
}
