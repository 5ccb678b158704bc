/* The operator's command line. */
#include "process.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/command.h"
#include "evenkeel/base/error.h"
#include "evenkeel/base/json.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/task/nats.h"

#include <curl/curl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>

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
    "  --nats-url URL       have sources fetched and rendered by workers, not by "
    "children\n" NATS_USAGE LOG_USAGE;

static struct error *parse_workers(const char *text, unsigned *workers)
{
    char *end = NULL;
    long count = strtol(text, &end, 10);

    if (*end || count < 1 || count > WORKER_LIMIT)
        return error_new("--workers takes a number from 1 to %d", WORKER_LIMIT);
    *workers = (unsigned)count;
    return NULL;
}

static struct error *take_option(void *context, int option, const char *value)
{
    struct options *options = context;

    switch (option) {
    case 'k':
        options->kubeconfig = value;
        return NULL;
    case 'c':
        options->context = value;
        return NULL;
    case 'L':
        options->listen = value;
        return NULL;
    case 'e':
        options->leader_elect = !text_equal(value, "false");
        return text_is_one_of(value, CHOICES("", "true", "false"))
                   ? NULL
                   : error_new("--leader-elect takes true or false");
    case 'w':
        return parse_workers(value, &options->workers);
    default:
        nats_take_option(&options->nats, option, value);
        return NULL;
    }
}

/* Each download that is kept for the next interval is an open file. */
static void raise_file_limit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int main(int argc, char **argv)
{
    static const struct option known[] = {
        {"kubeconfig", required_argument, NULL, 'k'},
        {"context", required_argument, NULL, 'c'},
        {"listen", required_argument, NULL, 'L'},
        {"leader-elect", optional_argument, NULL, 'e'},
        {"workers", required_argument, NULL, 'w'},
        NATS_OPTIONS,
        LOG_OPTIONS,
        {0},
    };
    struct options options = {.workers = 4};

    command_parse(&(struct command){"evenkeel", usage, known, take_option, &options}, argc, argv);
    mallopt(M_ARENA_MAX, 1); /* an arena for each thread would keep each thread's peak */
    raise_file_limit();
    srandom((unsigned)clock_wall_ms());
    json_init();
    nats_global_init();
    curl_global_init(CURL_GLOBAL_DEFAULT);

    OWNED(error_free) struct error *error = process_live(&options);
    curl_global_cleanup();
    if (error)
        LOG(LOG_ERROR, "exiting", "error", error->message);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
