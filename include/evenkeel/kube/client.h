/* Requests as straight-line code, for workers: each call waits for the I/O thread. */
#pragma once

#include "evenkeel/base/list.h"
#include "evenkeel/kube/transport.h"

/* A small value, passed by copy. */
struct client {
    struct transport *transport;
    const char *user;   /* to impersonate, or NULL to act as the operator */
    int64_t timeout_ms; /* for each request, or 0 to leave it its own */
};

/* Runs a batch of `struct request`, as many at a time as the share of the calling thread's tenant
 * allows. Each holds its own outcome afterwards. Once one gets no answer, those of this batch that
 * have not been sent fail with the same error. The caller must hold no lock. */
void client_run_all(struct client client, const struct list *requests);

/* Runs and frees a request. `response` may be NULL. */
MUST_USE struct error *client_run(struct client client, struct request *request, cJSON **response);

/* Takes over a request whose outcome nobody waits for. It counts against the same share. A failure
 * is logged. */
void client_send(struct client client, struct request *request);

MUST_USE struct error *client_get(struct client client, const char *path, enum detail detail,
                                  cJSON **object);

/* Lists in pages. `selector` may be NULL. `items` becomes an array. */
MUST_USE struct error *client_list(struct client client, const char *path, const char *selector,
                                   enum detail detail, cJSON **items);

/* Looks at the latest object and adds to a JSON patch. To add nothing is to write nothing. */
typedef struct error *(*client_edit)(void *context, const cJSON *latest, cJSON *patch);

/* Get the latest, then update: reads the object, lets `edit` say what to change, and writes that
 * on condition that the object is still the one read. A conflict starts it over, five times at
 * most. Not found is the caller's to handle. `result` may be NULL. If it holds the object as
 * last seen, which it takes over, the first try starts from that and saves a read. */
MUST_USE struct error *client_update(struct client client, const char *path, enum detail detail,
                                     client_edit edit, void *context, cJSON **result);
