#include "evenkeel/render/git.h"

#include "evenkeel/base/file.h"
#include "evenkeel/base/list.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/url.h"
#include "evenkeel/render/address.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AS_SSH "EVENKEEL_SSH_SETTINGS"
#define REFS_QUERY "/info/refs?service=git-upload-pack"

static void configure(const char *key, const char *value)
{
    long count = strtol(text_or(getenv("GIT_CONFIG_COUNT"), "0"), NULL, 10);
    OWNED(free) char *key_name = text_format("GIT_CONFIG_KEY_%ld", count);
    OWNED(free) char *value_name = text_format("GIT_CONFIG_VALUE_%ld", count);
    OWNED(free) char *new_count = text_format("%ld", count + 1);

    setenv(key_name, key, true);
    setenv(value_name, value, true);
    setenv("GIT_CONFIG_COUNT", new_count, true);
}

static struct error *pin_addresses(const char *text)
{
    OWNED(url_done) struct url url = {0};
    OWNED(free) char *addresses = NULL;

    TRY(url_parse(text, &url));
    TRY(address_resolve(url.host, &addresses));

    OWNED(free) char *rule = text_format("%s:%d:%s", url.host, url.port, addresses);
    if (*addresses && !strchr(url.host, ':'))
        configure("http.curloptResolve", rule);
    return NULL;
}

/* git would take the credentials along a redirect, and go wherever it leads. So we follow it, and
 * give git the end of it. */
static struct error *connect_by_http(struct fetch *fetch, const char *given, char **url)
{
    int length = (int)strlen(given) - (text_ends_with(given, "/") ? 1 : 0);
    OWNED(free) char *refs = text_format("%.*s" REFS_QUERY, length, given);
    OWNED(web_reply_done) struct web_reply reply = {0};
    struct web *web = &fetch->web;

    web_authorize(web, given, web_authorization(fetch->credentials));
    TRY(web_get(web, (struct web_query){refs, .header = "Git-Protocol: version=2"}, &reply));
    if (!text_ends_with(reply.url, REFS_QUERY))
        return error_new("the server redirects to something that is no repository");
    TRY(pin_addresses(reply.url));
    if (web->authorization && web_is_home(web, reply.url)) {
        OWNED(free) char *header = text_format("Authorization: %s", web->authorization);

        configure("http.extraHeader", header);
    }
    if (web->has_ca_file) {
        OWNED(free) char *ca_file = realpath(CA_FILE, NULL);

        configure("http.sslCAInfo", text_or(ca_file, CA_FILE));
    }
    configure("http.followRedirects", "false");
    configure("http.lowSpeedLimit", "1");
    configure("http.lowSpeedTime", "30");
    *url = text_copy_n(reply.url, strlen(reply.url) - strlen(REFS_QUERY));
    return NULL;
}

/* ssh refuses a key that has carriage returns, or no line feed at its end. */
static struct error *write_for_ssh(const cJSON *credentials, const char *key)
{
    if (text_is_empty(json_string(credentials, key)))
        return error_new("Git over SSH needs a secretRef with identity and known_hosts");

    OWNED(free) char *lines = text_substitute(json_string(credentials, key), "\r", "");
    OWNED(free) char *text = text_format("%s\n", lines);
    return file_write(key, text, strlen(text));
}

static struct error *connect_by_ssh(const struct fetch *fetch, const char *given)
{
    static const char settings[] =
        "BatchMode yes\nStrictHostKeyChecking yes\nIdentitiesOnly yes\n"
        "IdentityFile identity\nUserKnownHostsFile known_hosts\n"
        "GlobalKnownHostsFile none\nConnectTimeout 15\nServerAliveInterval 10\n";
    OWNED(free) char *self = realpath("/proc/self/exe", NULL);
    OWNED(free) char *folder = getcwd(NULL, 0);
    OWNED(free) char *addresses = NULL;
    OWNED(url_done) struct url url = {0};

    /* "git@host:path" is the other way to write it. */
    OWNED(free)
    char *as_url = strstr(given, "://")
                       ? text_copy(given)
                       : text_format("ssh://%.*s", (int)strcspn(given, ":"), given);
    TRY(url_parse(as_url, &url));
    if (!text_equal(url.scheme, "ssh") || !self || !folder)
        return error_new("a Git URL starts with https://, ssh:// or USER@HOST:");
    TRY(address_resolve(url.host, &addresses));
    if (!*addresses)
        return error_new("cannot resolve the host %s", url.host);
    TRY(write_for_ssh(fetch->credentials, "identity"));
    TRY(write_for_ssh(fetch->credentials, "known_hosts"));
    setenv("GIT_SSH", self, true);
    setenv("GIT_SSH_VARIANT", "ssh", true);
    setenv(AS_SSH, folder, true);
    return file_write("ssh_config", settings, strlen(settings));
}

struct error *git_connect(struct fetch *fetch, char **url)
{
    const char *given = text_or(json_string(fetch->settings, "url"), "");
    bool by_http = text_starts_with(given, "https://") || text_starts_with(given, "http://");

    setenv("GIT_CONFIG_NOSYSTEM", "1", true);
    setenv("GIT_TERMINAL_PROMPT", "0", true);
    setenv("GIT_ALLOW_PROTOCOL", by_http ? "https:http" : "ssh", true);
    configure("fetch.unpackLimit", "1"); /* one pack, to which the limit on a file applies */
    configure("maintenance.auto", "false");
    if (by_http)
        return connect_by_http(fetch, given, url);
    TRY(connect_by_ssh(fetch, given));
    *url = text_copy(given);
    return NULL;
}

void git_become_ssh_if_asked(char **arguments)
{
    const char *folder = getenv(AS_SSH);
    OWNED(list_done) struct list command = {0};

    if (!folder)
        return;
    list_add(&command, "ssh");
    list_add(&command, "-Fssh_config");
    do
        list_add(&command, *++arguments);
    while (*arguments);
    if (chdir(folder) == 0)
        execvp("ssh", (char *const *)command.items);
    fprintf(stderr, "cannot run ssh: %s\n", strerror(errno));
    _exit(EXIT_FAILURE);
}
