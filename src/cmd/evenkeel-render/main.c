/* Fetches and renders sources, so that the operator never opens an archive. */
#include "evenkeel/base/command.h"
#include "evenkeel/base/error.h"
#include "evenkeel/base/json.h"
#include "evenkeel/base/log.h"
#include "evenkeel/render/git.h"
#include "evenkeel/render/render.h"
#include "evenkeel/task/nats.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: evenkeel-render --nats-url URL [OPTION]...\n"
    "Fetches and renders the sources of Stacks. The operator runs it by itself, unless it is\n"
    "given --nats-url too.\n"
    "\n"
    "  --nats-url URL       take jobs from this NATS server, one at a time\n" NATS_USAGE LOG_USAGE;

struct options {
    struct nats_options nats;
    bool one_task;
};

static struct error *take_option(void *context, int option, const char *value)
{
    struct options *options = context;

    options->one_task |= !nats_take_option(&options->nats, option, value);
    return NULL;
}

static int run_one_task(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);

    OWNED(error_free) struct error *error = job_run();
    curl_global_cleanup();
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static const struct option known[] = {
        {"job", no_argument, NULL, 'j'}, NATS_OPTIONS, LOG_OPTIONS, {0}};
    struct options options = {0};

    git_become_ssh_if_asked(argv);
    command_parse(&(struct command){"evenkeel-render", usage, known, take_option, &options}, argc,
                  argv);
    json_init();
    nats_global_init();
    if (options.one_task)
        return run_one_task();
    if (!options.nats.url) {
        fputs("evenkeel-render: --nats-url is missing; see evenkeel-render --help\n", stderr);
        return EXIT_USAGE;
    }

    OWNED(error_free) struct error *error = worker_run(&options.nats);
    if (error)
        LOG(LOG_ERROR, "exiting", "error", error->message);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
