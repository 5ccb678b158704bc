/* Shell completion, by kubectl's protocol: the last word is the one being typed, and the last line
 * says whether the shell should offer files too. */
#include "evenkeel/plugin/commands.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/controller/stackset/member.h"
#include "screen.h"

#include <stdlib.h>

#define TIMEOUT_MS (3 * SECOND_MS)
#define WITH_FILES ":0"
#define WITHOUT_FILES ":4"

static void offer(const char *typed, const char *prefix, const char *word)
{
    OWNED(free) char *whole = text_format("%s%s", prefix, text_or(word, ""));

    if (text_starts_with(whole, typed))
        screen_line(PLAIN, "%s", whole);
}

static void offer_objects(struct session *session, const struct resource *resource,
                          const char *typed, const char *prefix)
{
    OWNED(error_free)
    struct error *error = session->client.transport ? NULL : session_open(session);
    OWNED(free) char *path = resource_path(resource, session->namespace, NULL);
    OWNED(cJSON_Delete) cJSON *items = NULL;
    const cJSON *item = NULL;

    session->client.timeout_ms = TIMEOUT_MS;
    if (!error)
        error = client_list(session->client, path, NULL, DETAIL_METADATA_LIST, &items);
    cJSON_ArrayForEach (item, items)
        offer(typed, prefix, json_string(item, "metadata.name"));
}

static void offer_all(struct invocation *invocation, const char *previous, const char *typed)
{
    struct session *session = &invocation->session;

    if (text_is_one_of(previous, CHOICES("-n", "--namespace"))) {
        offer_objects(session, &resource_namespaces, typed, "");
    } else if (text_is_one_of(previous, CHOICES("-o", "--output"))) {
        offer(typed, "", "json");
        offer(typed, "", "dot");
    } else if (typed[0] == '-') {
        for (const struct flag *flag = plugin_flags; flag->name; flag++)
            if (plugin_command_takes(invocation->command, flag))
                offer(typed, "--", flag->name);
    } else if (!invocation->command) {
        for (const struct plugin_command *command = plugin_commands; command->name; command++)
            offer(typed, "", command->name);
    } else if (!session->name) {
        offer_objects(session, &resource_stacks, typed, "");
        if (invocation->command->takes_sets)
            offer_objects(session, &resource_stack_sets, typed, "stackset/");
    }
}

int plugin_complete(int argc, char **argv)
{
    const char *typed = argc > 1 ? argv[argc - 1] : "";
    const char *previous = argc > 2 ? argv[argc - 2] : "";
    bool wants_file = text_is_one_of(previous, CHOICES("-f", "--filename", "--kubeconfig"));
    struct invocation invocation = {0};

    error_free(invocation_parse(argc - 2, argv + 1, &invocation));
    if (!wants_file)
        offer_all(&invocation, previous, typed);
    session_done(&invocation.session);
    puts(wants_file ? WITH_FILES : WITHOUT_FILES);
    return EXIT_SUCCESS;
}
