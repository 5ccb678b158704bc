/* Runs jobs in the background, and keeps each result for as long as a subscriber has use for it.
 * Those who ask under one key share one job. Thread-safe. */
#pragma once

#include "evenkeel/task/message.h"
#include "evenkeel/task/nats.h"

/* The codes of the errors that it hands out. */
enum {
    JOB_FAILED = -10,  /* a server or a worker is at fault */
    JOB_REFUSED = -11, /* what was fetched cannot be rendered */
};

struct depot;

/* Jobs run in children or, with `nats`, in its workers. `wake` tells a subscriber that what it
 * waits for has come. */
struct depot *depot_new(struct nats *nats, void (*wake)(void *context, const char *subscriber),
                        void *context);

/* Gives up the jobs under way. */
void depot_free(struct depot *depot);

struct depot_claim {
    const char *key;
    const char *subscriber;
    int64_t not_before_ms; /* a job that began earlier is too old */
};

/* Subscribes, and hands over the result or the error of a job that is recent enough. With neither,
 * the subscriber will be woken; if `due` is set, it has to order the job first. */
MUST_USE struct error *depot_collect(struct depot *depot, struct depot_claim claim,
                                     struct parcel **result, bool *due);

/* A fetch is told what is known already, so that it can answer "unchanged". Takes over `head`. */
void depot_order_fetch(struct depot *depot, const char *key, cJSON *head);

/* Takes over `job`. */
void depot_order_render(struct depot *depot, const char *key, struct parcel *job);

/* Has the next fetch download again, whatever the server's ETag says. */
void depot_distrust(struct depot *depot, const char *key);

void depot_unsubscribe(struct depot *depot, const char *key, const char *subscriber);
