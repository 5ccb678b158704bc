#include "evenkeel/kube/credentials.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/codec.h"
#include "evenkeel/base/file.h"
#include "evenkeel/base/list.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/subprocess.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"

#include <string.h>
#include <unistd.h>

#define RENEW_EARLY_MS (10 * SECOND_MS)
#define SHORTEST_LIFE_MS SECOND_MS /* so that a run of refusals is not a run of plugins */

static struct error *set_token(struct credentials *credentials, const char *token)
{
    static const char space[] = " \t\r\n";

    token += strspn(token, space);

    size_t length = strcspn(token, space);
    if (length == 0 || token[length + strspn(token + length, space)] != '\0')
        return error_new("the token is empty or has white space inside it");
    text_replace(&credentials->authorization, text_format("Bearer %.*s", (int)length, token));
    return NULL;
}

static void set_password(struct credentials *credentials, const cJSON *user)
{
    OWNED(free)
    char *pair = text_format("%s:%s", json_string(user, "username"),
                             text_or(json_string(user, "password"), ""));
    OWNED(free) char *encoded = base64_encode(pair, strlen(pair));

    credentials->authorization = text_format("Basic %s", encoded);
}

static char *plugin_request(const struct kube_config *config, const cJSON *exec)
{
    OWNED(cJSON_Delete) cJSON *request = cJSON_CreateObject();
    cJSON *spec = json_ensure_object(request, "spec");

    json_set_string(request, "apiVersion", json_string(exec, "apiVersion"));
    json_set_string(request, "kind", "ExecCredential");
    json_set(spec, "interactive", cJSON_CreateFalse());
    if (json_bool(exec, "provideClusterInfo", false)) {
        const char *ca_pem = text_or(config->ca_pem, "");
        OWNED(free) char *ca = base64_encode(ca_pem, strlen(ca_pem));
        cJSON *cluster = json_ensure_object(spec, "cluster");

        json_set_string(cluster, "server", config->server);
        json_set_string(cluster, "certificate-authority-data", ca);
        json_set_string(cluster, "tls-server-name", config->tls_server_name);
        json_set_string(cluster, "proxy-url", config->proxy_url);
    }
    return json_print(request);
}

static void plugin_environment(const struct kube_config *config, const cJSON *exec,
                               struct list *environment)
{
    OWNED(free) char *request = plugin_request(config, exec);
    const cJSON *variables = json_member(exec, "env");
    const cJSON *variable = NULL;

    for (char **inherited = environ; *inherited; inherited++) {
        OWNED(free) char *name = text_copy_n(*inherited, strcspn(*inherited, "="));

        if (!json_find(variables, "name", name) && !text_equal(name, "KUBERNETES_EXEC_INFO"))
            list_add(environment, text_copy(*inherited));
    }
    cJSON_ArrayForEach (variable, variables)
        list_add(environment, text_format("%s=%s", text_or(json_string(variable, "name"), ""),
                                          text_or(json_string(variable, "value"), "")));
    list_add(environment, text_format("KUBERNETES_EXEC_INFO=%s", request));
    list_add(environment, NULL);
}

static struct error *run_plugin(const struct kube_config *config, const cJSON *exec, cJSON **answer)
{
    OWNED(list_free_all) struct list arguments = {0};
    OWNED(list_free_all) struct list environment = {0};
    OWNED(buffer_done) struct buffer output = {0};
    const cJSON *argument = NULL;

    list_add(&arguments, text_copy(text_or(json_string(exec, "command"), "")));
    cJSON_ArrayForEach (argument, json_member(exec, "args"))
        list_add(&arguments, text_copy(text_or(cJSON_GetStringValue(argument), "")));
    list_add(&arguments, NULL);
    plugin_environment(config, exec, &environment);

    struct subprocess plugin = {
        .arguments = (char *const *)arguments.items,
        .environment = (char *const *)environment.items,
        .streams = {STREAM_NULL, STREAM_CAPTURED, STDERR_FILENO},
        .captured = &output,
        .timeout_ms = timing_ms(TIMING_CREDENTIAL_PLUGIN),
    };
    int status = 0;

    TRY(error_wrap(subprocess_run(&plugin, &status), "%s", plugin.arguments[0]));
    TRY(error_wrap(subprocess_check_status(status, EXIT_SUCCESS), "%s", plugin.arguments[0]));
    return json_parse(buffer_text(&output), output.length, answer);
}

static struct error *obtain_from_plugin(struct credentials *fresh, const struct kube_config *config)
{
    OWNED(cJSON_Delete) cJSON *answer = NULL;
    int64_t expiry_ms = 0;

    TRY(run_plugin(config, json_member(config->user, "exec"), &answer));

    const cJSON *status = json_member(answer, "status");
    if (json_string(status, "clientCertificateData")) {
        text_replace(&fresh->certificate_pem,
                     text_copy(json_string(status, "clientCertificateData")));
        text_replace(&fresh->key_pem, text_copy(json_string(status, "clientKeyData")));
    }
    if (!text_is_empty(json_string(status, "token")))
        TRY(set_token(fresh, json_string(status, "token")));
    if (!fresh->authorization && !fresh->certificate_pem)
        return error_new("its answer has neither a token nor a certificate");

    fresh->stale_at_ms = NEVER_MS;
    if (timestamp_parse(json_string(status, "expirationTimestamp"), &expiry_ms))
        fresh->stale_at_ms = fresh->obtained_ms +
                             MAX(expiry_ms - clock_wall_ms() - RENEW_EARLY_MS, SHORTEST_LIFE_MS);
    return NULL;
}

static struct error *obtain(struct credentials *fresh, const struct kube_config *config)
{
    const cJSON *user = config->user;
    OWNED(buffer_done) struct buffer token = {0};

    TRY(kube_config_read_pem(user, "client-certificate", &fresh->certificate_pem));
    TRY(kube_config_read_pem(user, "client-key", &fresh->key_pem));
    if (!text_is_empty(json_string(user, "tokenFile"))) {
        TRY(error_wrap(file_read(json_string(user, "tokenFile"), &token), "tokenFile"));
        return set_token(fresh, buffer_text(&token));
    }
    if (!text_is_empty(json_string(user, "token")))
        return set_token(fresh, json_string(user, "token"));
    if (cJSON_IsObject(json_member(user, "exec")))
        return error_wrap(obtain_from_plugin(fresh, config), "exec plugin");
    if (!text_is_empty(json_string(user, "username")))
        set_password(fresh, user);
    return NULL;
}

struct error *credentials_refresh(struct credentials *credentials, const struct kube_config *config,
                                  int64_t now_ms)
{
    if (now_ms < credentials->stale_at_ms)
        return NULL;

    struct credentials fresh = {.obtained_ms = now_ms,
                                .stale_at_ms = now_ms + timing_ms(TIMING_CREDENTIAL_FILES)};
    OWNED(error_free) struct error *error = obtain(&fresh, config);

    if (!error) {
        credentials_done(credentials);
        *credentials = fresh;
        return NULL;
    }
    credentials_done(&fresh);
    if (credentials->obtained_ms == 0)
        return TAKE(error);

    /* The old ones may well be good still, and the server will say if they are not. */
    LOG(LOG_WARN, "cannot renew the credentials", "error", error->message);
    credentials->obtained_ms = clock_steady_ms();
    credentials->stale_at_ms = credentials->obtained_ms + RENEW_EARLY_MS;
    return NULL;
}

void credentials_reject(struct credentials *credentials, int64_t sent_ms)
{
    if (sent_ms >= credentials->obtained_ms)
        credentials->stale_at_ms =
            MIN(credentials->stale_at_ms, credentials->obtained_ms + SHORTEST_LIFE_MS);
}

void credentials_done(struct credentials *credentials)
{
    free(credentials->authorization);
    free(credentials->certificate_pem);
    free(credentials->key_pem);
    *credentials = (struct credentials){0};
}
