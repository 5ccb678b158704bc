/* Tasks through a NATS JetStream work queue.
 *
 * Only a ticket rests in the stream: the subject on which the operator serves that task. The worker
 * that takes it asks there for the task and sends the result there, piece by piece, by plain
 * requests. So no credential is ever stored, and nothing has to fit into one message. */
#pragma once

#include "evenkeel/base/clock.h"
#include "evenkeel/task/child.h"
#include "evenkeel/task/message.h"

#include <getopt.h>
#include <nats/nats.h>

#define NATS_STREAM "EVENKEEL"
#define NATS_CONSUMER "render"
#define NATS_TICKETS "evenkeel.tickets"
#define NATS_TRANSFERS "evenkeel.transfers."

/* The headers of a worker's requests; see transfer.h. */
#define HEADER_VERB "Verb"
#define HEADER_OFFSET "Offset"
#define HEADER_WORKER "Worker"

#define NATS_ACK_WAIT_MS timing_ms(TIMING_NATS_ACK_WAIT)

DEFINE_OWNED(natsMsg, natsMsg_Destroy)
DEFINE_OWNED(natsSubscription, natsSubscription_Destroy)

struct nats_options {
    const char *url;
    const char *credentials;
    const char *ca;
    const char *certificate;
    const char *key;
};

/* For getopt_long(), and for --help. */
#define NATS_OPTIONS                                                                               \
    {"nats-url", required_argument, NULL, '1'}, {"nats-creds", required_argument, NULL, '2'},      \
        {"nats-ca", required_argument, NULL, '3'}, {"nats-cert", required_argument, NULL, '4'},    \
    {                                                                                              \
        "nats-key", required_argument, NULL, '5'                                                   \
    }
#define NATS_USAGE                                                                                 \
    "  --nats-creds FILE    a NATS credentials file; a token or a password goes in the URL\n"      \
    "  --nats-ca FILE       the CA of the NATS server, which then has to speak TLS\n"              \
    "  --nats-cert FILE     a client certificate for NATS, with --nats-key FILE\n"

/* False if the option is none of these. */
bool nats_take_option(struct nats_options *options, int option, const char *value);

/* Before anything uses OpenSSL. */
void nats_global_init(void);

/* It connects when it is first used, and again whenever it has to. Thread-safe. */
struct nats;

MUST_USE struct error *nats_new(const struct nats_options *options, struct nats **nats);
void nats_free(struct nats *nats);
DEFINE_OWNED(struct nats, nats_free)

/* Lent for as long as the `struct nats` lives. */
struct nats_link {
    natsConnection *connection;
    jsCtx *stream;
};

/* Connects, and makes the stream and its consumer if a server has lost them. */
MUST_USE struct error *nats_prepare(struct nats *nats, struct nats_link *link);

/* NULL for NATS_OK. */
MUST_USE struct error *nats_error(natsStatus status, const char *doing);

/* When a worker was last heard from, about any task; `heard` says that this is now. */
int64_t nats_last_heard_ms(struct nats *nats, bool heard);

size_t nats_piece_size(struct nats_link link);
const char *nats_header(natsMsg *message, const char *name);
char *nats_unique_name(void);

/* dispatch.c: like child_run(), but by some worker. */
MUST_USE struct error *nats_dispatch(struct nats *nats, const struct task_message *task,
                                     struct patience patience, struct task_message **result);
