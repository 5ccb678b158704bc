/* The kubectl plugin. Under the name kubectl_complete-evenkeel, it is its own completion. */
#include "evenkeel/base/command.h"
#include "evenkeel/base/json.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/kube/credential_plugin.h"
#include "evenkeel/plugin/commands.h"

#include <curl/curl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    OWNED(error_free) struct error *error = timings_load();

    if (error) {
        fprintf(stderr, "kubectl-evenkeel: %s\n", error->message);
        return EXIT_USAGE;
    }
    json_init();
    log_set_level("error");
    curl_global_init(CURL_GLOBAL_DEFAULT);

    /* A press of the Tab key must not wait for a login. */
    bool is_completion = text_ends_with(argv[0], "kubectl_complete-evenkeel");
    if (!is_completion)
        credential_plugin_allow_login();

    int exit_code = is_completion ? plugin_complete(argc, argv) : plugin_main(argc, argv);
    curl_global_cleanup();
    return exit_code;
}
