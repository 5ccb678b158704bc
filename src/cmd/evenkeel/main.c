/* The operator's command line. */
#include "process.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/error.h"
#include "evenkeel/base/json.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/version.h"

#include <curl/curl.h>
#include <getopt.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#define EXIT_USAGE 2
#define WORKER_LIMIT 256

static const char usage[] =
    "usage: evenkeel [OPTION]...\n"
    "Installs the Stacks of a Kubernetes cluster and keeps them as they are described.\n"
    "\n"
    "  --kubeconfig FILE    else KUBECONFIG, else in-cluster, else ~/.kube/config\n"
    "  --context NAME       the kubeconfig's context, if not its current one\n"
    "  --listen ADDR:PORT   serve /healthz, /readyz and /metrics; :8080 is every address\n"
    "  --leader-elect       work only while holding a Lease, so that others can stand by\n"
    "  --workers N          how many Stacks are worked on at once (default 4)\n"
    "  --log-level LEVEL    debug, info (default), warn or error\n"
    "  --log-format FORMAT  text (default) or json\n"
    "  --version\n"
    "  --help\n";

static struct error *parse_workers(const char *text, unsigned *workers)
{
    char *end = NULL;
    long count = strtol(text, &end, 10);

    if (*end || count < 1 || count > WORKER_LIMIT)
        return error_new("--workers takes a number from 1 to %d", WORKER_LIMIT);
    *workers = (unsigned)count;
    return NULL;
}

static struct error *take_option(struct options *options, int option, const char *word)
{
    switch (option) {
    case 'k':
        options->kubeconfig = optarg;
        return NULL;
    case 'c':
        options->context = optarg;
        return NULL;
    case 'L':
        options->listen = optarg;
        return NULL;
    case 'e':
        options->leader_elect = !text_equal(optarg, "false");
        return text_is_one_of(optarg, CHOICES("", "true", "false"))
                   ? NULL
                   : error_new("--leader-elect takes true or false");
    case 'w':
        return parse_workers(optarg, &options->workers);
    case 'l':
        return log_set_level(optarg) ? NULL
                                     : error_new("--log-level takes debug, info, warn or error");
    case 'f':
        return log_set_format(optarg) ? NULL : error_new("--log-format takes text or json");
    case 'v':
        options->print_only = "evenkeel " EVENKEEL_VERSION "\n";
        return NULL;
    case 'h':
        options->print_only = usage;
        return NULL;
    case ':':
        return error_new("%s needs a value", word);
    default:
        return error_new("unknown option %s", word);
    }
}

static struct error *parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        {"kubeconfig", required_argument, NULL, 'k'},
        {"context", required_argument, NULL, 'c'},
        {"listen", required_argument, NULL, 'L'},
        {"leader-elect", optional_argument, NULL, 'e'},
        {"workers", required_argument, NULL, 'w'},
        {"log-level", required_argument, NULL, 'l'},
        {"log-format", required_argument, NULL, 'f'},
        {"version", no_argument, NULL, 'v'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };

    for (;;) {
        const char *word = argv[optind];
        int option = getopt_long(argc, argv, "+:h", known, NULL);

        if (option == -1)
            return optind < argc ? error_new("unexpected argument %s", argv[optind]) : NULL;
        TRY(take_option(options, option, word));
    }
}

int main(int argc, char **argv)
{
    struct options options = {.workers = 4};
    OWNED(error_free) struct error *error = parse_options(argc, argv, &options);

    if (error) {
        OWNED(free) char *line = text_one_line(error->message, KIB);

        fprintf(stderr, "evenkeel: %s; see evenkeel --help\n", line);
        return EXIT_USAGE;
    }
    if (options.print_only) {
        fputs(options.print_only, stdout);
        return EXIT_SUCCESS;
    }

    mallopt(M_ARENA_MAX, 1); /* an arena for each thread would keep each thread's peak */
    srandom((unsigned)clock_wall_ms());
    json_init();
    curl_global_init(CURL_GLOBAL_DEFAULT);
    error = process_live(&options);
    curl_global_cleanup();
    if (error)
        LOG(LOG_ERROR, "exiting", "error", error->message);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
