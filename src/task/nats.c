#include "evenkeel/task/nats.h"

#include "evenkeel/base/lock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/access.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define NANOSECONDS_PER_MS 1000000
#define PIECE_LIMIT (256 * KIB)
#define TICKET_LIFE_MS (15 * MINUTE_MS)

struct nats {
    natsOptions *settings;
    struct lock lock;
    struct nats_link link;
    _Atomic int64_t heard_ms;
};

bool nats_take_option(struct nats_options *options, int option, const char *value)
{
    const char **slots[] = {&options->url, &options->credentials, &options->ca,
                            &options->certificate, &options->key};

    if (option < '1' || option > '5')
        return false;
    *slots[option - '1'] = value;
    return true;
}

/* As it closes, libnats frees a table of OpenSSL, whose own clean-up would then crash. */
void nats_global_init(void)
{
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
}

/* Without the library's own detail, which can quote the URL and its password. */
struct error *nats_error(natsStatus status, const char *doing)
{
    if (status == NATS_OK)
        return NULL;
    return error_new("NATS: cannot %s: %s", doing, natsStatus_GetText(status));
}

static struct error *configure(natsOptions *settings, const struct nats_options *options)
{
    TRY(nats_error(natsOptions_SetURL(settings, options->url), "use --nats-url"));
    natsOptions_SetName(settings, "evenkeel");
    natsOptions_SetMaxReconnect(settings, -1);
    natsOptions_SetReconnectWait(settings, SECOND_MS / 2);
    natsOptions_SetPingInterval(settings, 15 * SECOND_MS);
    if (options->ca || options->certificate || text_starts_with(options->url, "tls://"))
        natsOptions_SetSecure(settings, true);
    if (options->ca)
        TRY(nats_error(natsOptions_LoadCATrustedCertificates(settings, options->ca),
                       "read --nats-ca"));
    if (options->certificate)
        TRY(nats_error(
            natsOptions_LoadCertificatesChain(settings, options->certificate,
                                              text_or(options->key, options->certificate)),
            "read --nats-cert and --nats-key"));
    if (options->credentials && access(options->credentials, R_OK) != 0)
        return error_new("NATS: cannot read --nats-creds: %s", strerror(errno));
    if (options->credentials)
        natsOptions_SetUserCredentialsFromFiles(settings, options->credentials, NULL);
    return NULL;
}

struct error *nats_new(const struct nats_options *options, struct nats **out)
{
    OWNED(nats_free) struct nats *nats = xcalloc(1, sizeof *nats);

    lock_init(&nats->lock, LOCK_NATS);
    TRY(nats_error(natsOptions_Create(&nats->settings), "start"));
    TRY(configure(nats->settings, options));
    *out = TAKE(nats);
    return NULL;
}

void nats_free(struct nats *nats)
{
    if (!nats)
        return;
    jsCtx_Destroy(nats->link.stream);
    natsConnection_Destroy(nats->link.connection);
    natsOptions_Destroy(nats->settings);
    nats_CloseAndWait(SECOND_MS);
    lock_done(&nats->lock);
    free(nats);
}

static struct error *connect_once(struct nats *nats, struct nats_link *link)
{
    LOCK(&nats->lock);

    if (!nats->link.connection)
        TRY(nats_error(natsConnection_Connect(&nats->link.connection, nats->settings), "connect"));
    if (!nats->link.stream)
        TRY(nats_error(natsConnection_JetStream(&nats->link.stream, nats->link.connection, NULL),
                       "use JetStream"));
    *link = nats->link;
    return NULL;
}

static struct error *make_queue(jsCtx *stream)
{
    jsStreamConfig queue;
    jsConsumerConfig consumer;
    jsErrCode code = 0;

    jsStreamConfig_Init(&queue);
    queue.Name = NATS_STREAM;
    queue.Subjects = (const char *[]){NATS_TICKETS};
    queue.SubjectsLen = 1;
    queue.Retention = js_WorkQueuePolicy;
    queue.MaxAge = TICKET_LIFE_MS * NANOSECONDS_PER_MS;

    natsStatus status = js_AddStream(NULL, stream, &queue, NULL, &code);
    if (code != JSStreamNameExistErr)
        TRY(nats_error(status, "make the stream " NATS_STREAM " (is JetStream on?)"));

    /* Apart from any subscription, which would delete a consumer that it had made itself. */
    jsConsumerConfig_Init(&consumer);
    consumer.Durable = NATS_CONSUMER;
    consumer.AckPolicy = js_AckExplicit;
    consumer.AckWait = NATS_ACK_WAIT_MS * NANOSECONDS_PER_MS;
    return nats_error(js_AddConsumer(NULL, stream, NATS_STREAM, &consumer, NULL, NULL),
                      "make the consumer");
}

struct error *nats_prepare(struct nats *nats, struct nats_link *link)
{
    jsConsumerInfo *info = NULL;

    TRY(connect_once(nats, link));
    if (natsConnection_Status(link->connection) != NATS_CONN_STATUS_CONNECTED)
        return error_new("NATS: the connection is lost");

    natsStatus status =
        js_GetConsumerInfo(&info, link->stream, NATS_STREAM, NATS_CONSUMER, NULL, NULL);
    jsConsumerInfo_Destroy(info);
    return status == NATS_OK ? NULL : make_queue(link->stream);
}

int64_t nats_last_heard_ms(struct nats *nats, bool heard)
{
    if (heard)
        nats->heard_ms = clock_steady_ms();
    return nats->heard_ms;
}

size_t nats_piece_size(struct nats_link link)
{
    return MIN(PIECE_LIMIT, (size_t)natsConnection_GetMaxPayload(link.connection) / 2);
}

const char *nats_header(natsMsg *message, const char *name)
{
    const char *value = NULL;

    return natsMsgHeader_Get(message, name, &value) == NATS_OK ? value : "";
}

char *nats_unique_name(void)
{
    uint64_t bits[2] = {0};

    RAND_bytes((unsigned char *)bits, sizeof bits);
    return text_format("%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
}
