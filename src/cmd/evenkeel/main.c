/* The operator. */
#include "evenkeel/base/clock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/client.h"
#include "evenkeel/stack/operator.h"
#include "evenkeel/stack/spec.h"
#include "evenkeel/version.h"

#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>

#define EXIT_USAGE 2
#define WORKER_LIMIT 256

/* For the passes under way to end. The ledger makes it safe to cut them short. */
#define GRACE_MS (2 * SECOND_MS)

static const char usage[] =
    "usage: evenkeel [OPTION]...\n"
    "Installs the Stacks of a Kubernetes cluster and keeps them as they are described.\n"
    "\n"
    "  --kubeconfig FILE    else KUBECONFIG, else in-cluster, else ~/.kube/config\n"
    "  --context NAME       the kubeconfig's context, if not its current one\n"
    "  --workers N          how many Stacks are worked on at once (default 4)\n"
    "  --log-level LEVEL    debug, info (default), warn or error\n"
    "  --log-format FORMAT  text (default) or json\n"
    "  --version\n"
    "  --help\n";

struct options {
    const char *kubeconfig;
    const char *context;
    unsigned workers;
    const char *print_only;
};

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

/* The watches retry in near silence, so the usual first mistakes are named here. */
static void check_connection(struct transport *transport)
{
    OWNED(free) char *path = resource_path(&resource_stacks, NULL, NULL);
    struct request *request = request_new("GET", path, DETAIL_METADATA_LIST);

    request_add_query(request, "limit", "1");
    request->timeout_ms = GRACE_MS;

    OWNED(error_free)
    struct error *error = client_run((struct client){.transport = transport}, request, NULL);
    if (api_is_not_found(error))
        LOG(LOG_WARN, "waiting for the Stack CRD: install it with kubectl apply -f crds");
    else if (error)
        LOG(LOG_WARN, "cannot list Stacks, will keep trying", "error", error->message);
}

static struct error *run(const struct options *options)
{
    OWNED(transport_free) struct transport *transport = NULL;
    struct kube_config *config = NULL;
    sigset_t stop_signals;
    int received = 0;

    /* Before any thread starts, since threads inherit this. */
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    TRY(kube_config_load(options->kubeconfig, options->context, &config));
    TRY(transport_new(config, &transport));
    check_connection(transport);

    struct stack_operator *stacks = stack_operator_start(transport, options->workers);
    LOG(LOG_INFO, "started", "version", EVENKEEL_VERSION);
    sigwait(&stop_signals, &received);
    LOG(LOG_INFO, "stopping");
    transport_close_after(transport, GRACE_MS);
    stack_operator_stop(stacks);
    return NULL;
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
    error = run(&options);
    curl_global_cleanup();
    if (error)
        LOG(LOG_ERROR, "cannot start", "error", error->message);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
