#include "evenkeel/render/registry.h"

#include "evenkeel/base/text.h"
#include "evenkeel/base/url.h"

#include <string.h>
#include <strings.h>

#define DOCKER_HUB "registry-1.docker.io"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@[]"

static char *canonical_host(const char *host, size_t length)
{
    OWNED(free) char *copy = text_copy_n(host, length);

    return text_is_one_of(copy, CHOICES("docker.io", "index.docker.io")) ? text_copy(DOCKER_HUB)
                                                                         : TAKE(copy);
}

struct error *reference_parse(const char *image, struct reference *reference)
{
    if (text_starts_with(image, "oci://"))
        image += strlen("oci://");
    if (!*image || image[strspn(image, NAME_LETTERS)] || strstr(image, "..") || strstr(image, "//"))
        return error_new("the image is no reference such as registry.example.com/shop:1.4.0");

    size_t first = strcspn(image, "/");
    bool has_host =
        image[first] && (strcspn(image, ".:") < first || text_starts_with(image, "localhost/"));
    const char *name = has_host ? image + first + 1 : image;
    const char *digest = strchr(name, '@');
    size_t length = strcspn(name, ":@");

    reference->host = has_host ? canonical_host(image, first) : text_copy(DOCKER_HUB);

    bool official = text_equal(reference->host, DOCKER_HUB) && !memchr(name, '/', length);
    reference->repository = text_format("%s%.*s", official ? "library/" : "", (int)length, name);
    reference->target =
        text_copy(digest ? digest + 1 : (name[length] ? name + length + 1 : "latest"));
    return NULL;
}

void reference_done(struct reference *reference)
{
    free(reference->host);
    free(reference->repository);
    free(reference->target);
    *reference = (struct reference){0};
}

static char *login_for(const char *host, const cJSON *credentials)
{
    const char *text = text_or(json_member_string(credentials, ".dockerconfigjson"), "");
    OWNED(cJSON_Delete) cJSON *config = NULL;
    const cJSON *entry = NULL;

    error_free(json_parse(text, strlen(text), &config));
    cJSON_ArrayForEach (entry, json_member(config, "auths")) {
        const char *name = text_or(entry->string, "");
        const char *bare = strstr(name, "://") ? strstr(name, "://") + strlen("://") : name;
        OWNED(free) char *listed = canonical_host(bare, strcspn(bare, "/"));

        if (!text_equal(listed, host))
            continue;
        if (text_is_empty(json_string(entry, "auth")))
            return web_authorization(entry);
        return text_format("Basic %s", json_string(entry, "auth"));
    }
    return web_authorization(credentials);
}

void registry_init(struct registry *registry, struct web *web, const struct reference *reference,
                   const cJSON *credentials)
{
    OWNED(free) char *root = text_format("https://%s/v2/", reference->host);
    OWNED(web_reply_done) struct web_reply reply = {0};

    /* A reference has no scheme, so where plain HTTP is allowed it is tried second. */
    OWNED(error_free)
    struct error *without_tls =
        web->insecure ? web_ask(web, (struct web_query){.url = root}, &reply) : NULL;
    *registry = (struct registry){
        .web = web,
        .base = text_format("%s://%s/v2/%s/", without_tls ? "http" : "https", reference->host,
                            reference->repository),
        .login = login_for(reference->host, credentials),
        .scope = text_format("repository:%s:pull", reference->repository),
    };
    web_authorize(web, registry->base, NULL);
}

void registry_done(struct registry *registry)
{
    free(registry->base);
    free(registry->login);
    free(registry->scope);
    *registry = (struct registry){0};
}

/* Of `Bearer realm="...",service="..."`. */
static char *parameter_of(const char *challenge, const char *name)
{
    OWNED(free) char *opening = text_format("%s=\"", name);
    const char *found = strcasestr(challenge, opening);
    const char *value = found ? found + strlen(opening) : "";

    return text_copy_n(value, strcspn(value, "\""));
}

/* The login goes to the realm, which may be another host: that is how the protocol works. */
static struct error *obtain_token(struct registry *registry, const char *challenge)
{
    OWNED(free) char *realm = parameter_of(challenge, "realm");
    OWNED(free) char *service = parameter_of(challenge, "service");
    OWNED(free) char *escaped_service = text_url_escape(service);
    OWNED(free) char *escaped_scope = text_url_escape(registry->scope);
    OWNED(free)
    char *url = text_format("%s%cservice=%s&scope=%s", realm, strchr(realm, '?') ? '&' : '?',
                            escaped_service, escaped_scope);
    OWNED(web_reply_done) struct web_reply reply = {0};
    OWNED(cJSON_Delete) cJSON *answer = NULL;

    web_authorize(registry->web, url, text_copy(registry->login));
    TRY(web_get(registry->web, (struct web_query){.url = url}, &reply));
    error_free(json_parse(buffer_text(&reply.body), reply.body.length, &answer));

    const char *token = text_or(json_string(answer, "token"), json_string(answer, "access_token"));
    if (text_is_empty(token))
        return error_new("the registry's token service gave no token");
    web_authorize(registry->web, registry->base, text_format("Bearer %s", token));
    return NULL;
}

struct error *registry_get(struct registry *registry, struct web_query query,
                           struct web_reply *reply)
{
    OWNED(free) char *url = url_resolve(registry->base, query.url);

    query.url = text_or(url, registry->base);
    TRY(web_ask(registry->web, query, reply));

    /* A host that the registry redirects to has no say in where the login goes. */
    const char *challenge = map_get(&reply->headers, "www-authenticate");
    if (reply->code != 401 || !challenge || !web_is_home(registry->web, reply->url))
        return web_failure(reply);
    if (strncasecmp(challenge, "Bearer", strlen("Bearer")) == 0 &&
        !text_starts_with(registry->login, "Bearer"))
        TRY(obtain_token(registry, challenge));
    else
        web_authorize(registry->web, registry->base, text_copy(registry->login));
    return web_get(registry->web, query, reply);
}
