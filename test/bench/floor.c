/* The floor: applies objects bare, with no other work, and prints how many seconds that took.
 *
 * usage: floor KUBECONFIG NAMESPACE ConfigMap|Secret COUNT IN-FLIGHT */
#include "evenkeel/base/clock.h"
#include "evenkeel/base/error.h"
#include "evenkeel/base/json.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/client.h"
#include "evenkeel/kube/config.h"
#include "evenkeel/kube/loop.h"
#include "evenkeel/kube/request.h"
#include "evenkeel/kube/resource.h"
#include "evenkeel/kube/transport.h"

#include <curl/curl.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

struct run {
    struct transport *transport;
    const char *namespace;
    const struct resource *resource;
    long count;
    long window;
    long started;
    long finished;
    long failed;
    sem_t done;
};

static void fill_window(void *context);

static void finished(void *context, struct request *request)
{
    struct run *run = context;

    run->finished++;
    run->failed += request->error != NULL;
    request_free(request);
    fill_window(run);
}

static struct request *apply_of(const struct run *run, long index)
{
    OWNED(free) char *name = text_format("c%ld", index);
    OWNED(free) char *value = text_format("value %ld", index);
    OWNED(free) char *path = resource_path(run->resource, run->namespace, name);
    const char *field = run->resource == &resource_secrets ? "stringData" : "data";
    OWNED(cJSON_Delete) cJSON *object = cJSON_CreateObject();

    json_set_string(object, "apiVersion", "v1");
    json_set_string(object, "kind", run->resource->kind);
    json_set_string(json_ensure_object(object, "metadata"), "name", name);
    json_set_string(json_ensure_object(object, field), "key", value);
    return request_new_apply(path, object, DETAIL_METADATA);
}

static void fill_window(void *context)
{
    struct run *run = context;

    while (run->started < run->count && run->started - run->finished < run->window)
        transport_start(run->transport, apply_of(run, run->started++),
                        (struct call_handler){.finished = finished, .context = run});
    if (run->finished == run->count)
        sem_post(&run->done);
}

static struct error *measure(const char *kubeconfig, struct run *run)
{
    struct kube_config *config = NULL;

    TRY(kube_config_load(kubeconfig, NULL, &config));
    TRY(transport_new(config, &run->transport));
    TRY(client_get((struct client){.transport = run->transport}, "/version", DETAIL_FULL, NULL));

    int64_t started_ms = clock_steady_ms();
    sem_init(&run->done, 0, 0);
    loop_post(transport_loop(run->transport), fill_window, run);
    sem_wait(&run->done);
    printf("%.3f\n", (double)(clock_steady_ms() - started_ms) / SECOND_MS);
    return run->failed == 0 ? NULL : error_new("%ld applies failed", run->failed);
}

int main(int argc, char **argv)
{
    if (argc != 6)
        return EXIT_FAILURE;

    struct run run = {.namespace = argv[2],
                      .resource =
                          text_equal(argv[3], "Secret") ? &resource_secrets : &resource_config_maps,
                      .count = strtol(argv[4], NULL, 10),
                      .window = strtol(argv[5], NULL, 10)};
    curl_global_init(CURL_GLOBAL_DEFAULT);

    OWNED(error_free) struct error *error = measure(argv[1], &run);
    transport_free(run.transport);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
