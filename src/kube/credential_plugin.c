#include "evenkeel/kube/credential_plugin.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/list.h"
#include "evenkeel/base/subprocess.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"

#include <string.h>
#include <unistd.h>

static bool is_login_allowed;

void credential_plugin_allow_login(void)
{
    is_login_allowed = true;
}

bool credential_plugin_may_log_in(void)
{
    return is_login_allowed;
}

static bool is_interactive(const cJSON *exec)
{
    return is_login_allowed && isatty(STDIN_FILENO) &&
           !text_equal(json_string(exec, "interactiveMode"), "Never");
}

static void describe_cluster(const struct kube_config *config, cJSON *cluster)
{
    const char *ca_pem = text_or(config->ca_pem, "");
    OWNED(free) char *ca = base64_encode(ca_pem, strlen(ca_pem));

    json_set_string(cluster, "server", config->server);
    json_set_string(cluster, "certificate-authority-data", ca);
    json_set_string(cluster, "tls-server-name", config->tls_server_name);
    json_set_string(cluster, "proxy-url", config->proxy_url);
    if (config->skip_verify)
        json_set(cluster, "insecure-skip-tls-verify", cJSON_CreateTrue());
    if (config->plugin_config)
        json_set(cluster, "config", cJSON_Duplicate(config->plugin_config, true));
}

static char *exec_info(const struct kube_config *config, const cJSON *exec)
{
    OWNED(cJSON_Delete) cJSON *request = cJSON_CreateObject();
    cJSON *spec = json_ensure_object(request, "spec");

    json_set_string(request, "apiVersion", json_string(exec, "apiVersion"));
    json_set_string(request, "kind", "ExecCredential");
    json_set(spec, "interactive", cJSON_CreateBool(is_interactive(exec)));
    if (json_bool(exec, "provideClusterInfo", false))
        describe_cluster(config, json_ensure_object(spec, "cluster"));
    return json_print(request);
}

static void make_environment(const struct kube_config *config, const cJSON *exec,
                             struct list *environment)
{
    OWNED(free) char *request = exec_info(config, exec);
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

static void make_arguments(const char *command, const cJSON *exec, struct list *arguments)
{
    const cJSON *argument = NULL;

    list_add(arguments, text_copy(command));
    cJSON_ArrayForEach (argument, json_member(exec, "args"))
        list_add(arguments, text_copy(text_or(cJSON_GetStringValue(argument), "")));
    list_add(arguments, NULL);
}

static struct error *check_installed(const char *command, const cJSON *exec)
{
    OWNED(free) char *program = subprocess_find_program(command);
    const char *hint = json_string(exec, "installHint");

    if (program)
        return NULL;
    return text_is_empty(hint) ? error_new("%s is not installed", command)
                               : error_new("%s is not installed: %s", command, hint);
}

static bool is_not_cancelled(void *is_cancelled)
{
    return !*(atomic_bool *)is_cancelled;
}

struct error *credential_plugin_run(const struct kube_config *config, atomic_bool *is_cancelled,
                                    cJSON **answer)
{
    const cJSON *exec = json_member(config->user, "exec");
    const char *command = text_or(json_string(exec, "command"), NULL);
    OWNED(list_free_all) struct list arguments = {0};
    OWNED(list_free_all) struct list environment = {0};
    OWNED(buffer_done) struct buffer output = {0};
    int status = 0;

    if (!command)
        return error_new("it names no command");
    TRY(check_installed(command, exec));
    make_arguments(command, exec, &arguments);
    make_environment(config, exec, &environment);

    struct subprocess plugin = {
        .arguments = (char *const *)arguments.items,
        .environment = (char *const *)environment.items,
        .streams = {is_interactive(exec) ? STDIN_FILENO : STREAM_NULL, STREAM_CAPTURED,
                    STDERR_FILENO},
        .captured = &output,
        .timeout_ms = is_login_allowed ? 0 : timing_ms(TIMING_CREDENTIAL_PLUGIN),
        .is_wanted = is_cancelled ? is_not_cancelled : NULL,
        .context = is_cancelled,
    };
    TRY(error_wrap(subprocess_run(&plugin, &status), "%s", command));
    TRY(error_wrap(subprocess_check_status(status, EXIT_SUCCESS), "%s", command));
    return json_parse(buffer_text(&output), output.length, answer);
}
