#include "evenkeel/kube/config.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/file.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/url.h"
#include "evenkeel/base/yaml.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

#define POD_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

struct kubeconfig_file {
    cJSON *merged; /* {"current-context", "clusters": {NAME: ...}, "users", "contexts"} */
    const char *directory;
};

static void anchor_path(cJSON *settings, const char *name, const char *directory)
{
    const char *path = json_member_string(settings, name);

    if (text_is_empty(path) || path[0] == '/')
        return;

    OWNED(free) char *absolute = text_format("%s/%s", directory, path);
    json_set_string(settings, name, absolute);
}

/* Paths in a kubeconfig are relative to the file that holds them. */
static void anchor_paths(cJSON *settings, const char *directory)
{
    static const char *const names[] = {"certificate-authority", "client-certificate", "client-key",
                                        "tokenFile"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        anchor_path(settings, names[i], directory);
    if (text_contains(json_string(settings, "exec.command"), "/"))
        anchor_path(json_member(settings, "exec"), "command", directory);
}

/* Of several files, the first to define a name wins. */
static void merge_section(struct kubeconfig_file *file, const cJSON *document, const char *section,
                          const char *member)
{
    cJSON *merged = json_ensure_object(file->merged, section);
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, json_member(document, section)) {
        const char *name = json_string(entry, "name");

        if (!name || json_member(merged, name) || !json_member(entry, member))
            continue;
        json_set(merged, name, cJSON_Duplicate(json_member(entry, member), true));
        anchor_paths(json_member(merged, name), file->directory);
    }
}

static struct error *merge_document(void *context, cJSON *document)
{
    struct kubeconfig_file *file = context;

    if (!json_member(file->merged, "current-context"))
        json_set_string(file->merged, "current-context", json_string(document, "current-context"));
    merge_section(file, document, "clusters", "cluster");
    merge_section(file, document, "users", "user");
    merge_section(file, document, "contexts", "context");
    return NULL;
}

static struct error *merge_file(cJSON *merged, const char *path)
{
    OWNED(buffer_done) struct buffer text = {0};
    OWNED(free) char *path_copy = text_copy(path);
    struct kubeconfig_file file = {.merged = merged, .directory = dirname(path_copy)};
    size_t budget = 64 * MIB;
    struct yaml_options options = {.first_line = 1, .budget = &budget};

    TRY(file_read(path, &text));
    return error_wrap(yaml_read(buffer_text(&text), text.length, options, merge_document, &file),
                      "%s", path);
}

static struct error *merge_search_path(cJSON *merged, const char *search_path)
{
    OWNED(free) char *paths = text_copy(search_path);
    char *rest = paths;

    for (const char *path; (path = strsep(&rest, ":"));)
        if (access(path, F_OK) == 0)
            TRY(merge_file(merged, path));
    return merged->child ? NULL : error_new("KUBECONFIG: found nothing to read in %s", search_path);
}

struct error *kube_config_read_pem(const cJSON *settings, const char *name, char **pem)
{
    OWNED(free) char *inline_name = text_format("%s-data", name);
    OWNED(buffer_done) struct buffer bytes = {0};
    const char *data = json_member_string(settings, inline_name);
    const char *path = json_member_string(settings, name);

    if (!text_is_empty(data))
        TRY(error_wrap(base64_decode(data, &bytes), "%s", inline_name));
    else if (!text_is_empty(path))
        TRY(error_wrap(file_read(path, &bytes), "%s", name));
    else
        return NULL;
    text_replace(pem, buffer_take(&bytes));
    return NULL;
}

static char *copy_setting(const cJSON *settings, const char *name)
{
    return text_copy(text_or(json_member_string(settings, name), NULL));
}

static cJSON *copy_plugin_config(const cJSON *cluster)
{
    const cJSON *entry =
        json_find(json_member(cluster, "extensions"), "name", "client.authentication.k8s.io/exec");

    return cJSON_Duplicate(json_member(entry, "extension"), true);
}

static struct error *config_new(const cJSON *cluster, const cJSON *user, const char *namespace,
                                struct kube_config **out)
{
    OWNED(kube_config_free) struct kube_config *config = xcalloc(1, sizeof *config);

    /* Going on without these would act as someone other than the file says. */
    if (cJSON_IsObject(json_member(user, "auth-provider")))
        return error_new("auth-provider is not supported: use an exec plugin");
    if (!text_is_empty(json_string(user, "as")))
        return error_new("impersonation by `as` is not supported");

    config->namespace = text_copy(text_or(namespace, NULL));
    config->server = copy_setting(cluster, "server");
    config->skip_verify = json_bool(cluster, "insecure-skip-tls-verify", false);
    config->tls_server_name = copy_setting(cluster, "tls-server-name");
    config->proxy_url = copy_setting(cluster, "proxy-url");
    config->user = cJSON_IsObject(user) ? cJSON_Duplicate(user, true) : cJSON_CreateObject();
    config->plugin_config = copy_plugin_config(cluster);
    if (!config->server)
        return error_new("the cluster has no server");
    TRY(kube_config_read_pem(cluster, "certificate-authority", &config->ca_pem));
    *out = TAKE(config);
    return NULL;
}

static struct error *select_context(const cJSON *merged, const char *name,
                                    struct kube_config **config)
{
    name = text_or(name, json_string(merged, "current-context"));
    if (!name)
        return error_new("there is no current-context: choose one with --context");

    const cJSON *context = json_member(json_member(merged, "contexts"), name);
    const char *cluster_name = text_or(json_string(context, "cluster"), "");
    const char *user_name = text_or(json_string(context, "user"), "");
    const cJSON *cluster = json_member(json_member(merged, "clusters"), cluster_name);
    const cJSON *user = json_member(json_member(merged, "users"), user_name);

    if (!context)
        return error_new("there is no context \"%s\"", name);
    if (!cluster)
        return error_new("context \"%s\": there is no cluster \"%s\"", name, cluster_name);
    if (!user && *user_name)
        return error_new("context \"%s\": there is no user \"%s\"", name, user_name);
    return error_wrap(config_new(cluster, user, json_string(context, "namespace"), config),
                      "context \"%s\"", name);
}

static struct error *load_in_cluster(const char *host, struct kube_config **config)
{
    const char *port = text_or(getenv("KUBERNETES_SERVICE_PORT"), "443");
    OWNED(free)
    char *server = strchr(host, ':') ? text_format("https://[%s]:%s", host, port)
                                     : text_format("https://%s:%s", host, port);
    OWNED(cJSON_Delete) cJSON *cluster = cJSON_CreateObject();
    OWNED(cJSON_Delete) cJSON *user = cJSON_CreateObject();
    OWNED(buffer_done) struct buffer namespace = {0};

    json_set_string(cluster, "server", server);
    json_set_string(cluster, "certificate-authority", POD_ACCOUNT "/ca.crt");
    json_set_string(user, "tokenFile", POD_ACCOUNT "/token");
    error_free(file_read(POD_ACCOUNT "/namespace", &namespace));
    TRY(error_wrap(config_new(cluster, user, namespace.data, config), "in-cluster configuration"));
    (*config)->in_pod = true;
    return NULL;
}

struct error *kube_config_load(const char *file, const char *context, struct kube_config **config)
{
    OWNED(cJSON_Delete) cJSON *merged = cJSON_CreateObject();
    OWNED(free) char *home_file = text_format("%s/.kube/config", text_or(getenv("HOME"), ""));
    const char *search_path = getenv("KUBECONFIG");
    const char *service_host = getenv("KUBERNETES_SERVICE_HOST");

    if (!file && !text_is_empty(search_path))
        TRY(merge_search_path(merged, search_path));
    else if (!file && !text_is_empty(service_host))
        return load_in_cluster(service_host, config);
    else
        TRY(error_wrap(merge_file(merged, file ? file : home_file), "kubeconfig"));
    return error_wrap(select_context(merged, context, config), "kubeconfig");
}

static struct error *refuse_local_means(const cJSON *section)
{
    static const char *const fields[] = {"exec",       "auth-provider",
                                         "tokenFile",  "client-certificate",
                                         "client-key", "certificate-authority"};
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, section) {
        for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
            const cJSON *value = json_member(entry, fields[i]);

            if (value && !cJSON_IsNull(value) && !(cJSON_IsString(value) && !*value->valuestring))
                return error_new(
                    "%s is refused: a kubeconfig in a Secret can name no command and no file",
                    fields[i]);
        }
    }
    return NULL;
}

/* libcurl takes the path of a proxy's URL for a socket in the file system. */
static struct error *check_addresses(const struct kube_config *config)
{
    OWNED(url_done) struct url server = {0};
    OWNED(url_done) struct url proxy = {0};

    TRY(error_wrap(url_parse(config->server, &server), "server"));
    if (!text_equal(server.scheme, "https"))
        return error_new("server must start with https://");
    if (config->proxy_url)
        TRY(error_wrap(url_parse(config->proxy_url, &proxy), "proxy-url"));
    return text_is_one_of(proxy.path, CHOICES("", "/")) ? NULL
                                                        : error_new("proxy-url can have no path");
}

struct error *kube_config_of_tenant(const struct buffer *text, struct kube_config **out)
{
    OWNED(cJSON_Delete) cJSON *merged = cJSON_CreateObject();
    OWNED(kube_config_free) struct kube_config *config = NULL;
    struct kubeconfig_file file = {.merged = merged, .directory = ""};
    size_t budget = 2 * MIB;

    TRY(yaml_read(buffer_text(text), text->length, (struct yaml_options){1, &budget},
                  merge_document, &file));
    TRY(refuse_local_means(json_member(merged, "users")));
    TRY(refuse_local_means(json_member(merged, "clusters")));

    const cJSON *contexts = json_member(merged, "contexts");
    const char *only =
        contexts && cJSON_GetArraySize(contexts) == 1 ? contexts->child->string : NULL;
    if (!only && !json_member(merged, "current-context"))
        return error_new("it is no kubeconfig with a current-context");
    TRY(select_context(merged, text_or(json_string(merged, "current-context"), only), &config));
    TRY(config ? check_addresses(config) : NULL);
    *out = TAKE(config);
    return NULL;
}

void kube_config_free(struct kube_config *config)
{
    if (!config)
        return;
    free(config->server);
    free(config->ca_pem);
    free(config->tls_server_name);
    free(config->proxy_url);
    free(config->namespace);
    cJSON_Delete(config->plugin_config);
    cJSON_Delete(config->user);
    free(config);
}
