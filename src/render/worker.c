/* The worker's side of a task that goes through NATS. Each task still gets a child of its own. */
#include "evenkeel/render/render.h"

#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/version.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#define PULL_MS (NATS_ACK_WAIT_MS / 5)
#define REQUEST_MS (5 * SECOND_MS)
#define HEARTBEAT_MS (NATS_ACK_WAIT_MS / 4)

struct assignment {
    struct nats_link link;
    natsMsg *ticket;
    char *subject;
    char *name; /* of this try at it */
    int64_t heartbeat_ms;
};

static volatile sig_atomic_t stopping;

static void stop(int signal_number)
{
    (void)signal_number;
    stopping = true;
}

/* What comes back is added to `answer`. */
static struct error *ask(const struct assignment *assignment, const char *verb, size_t offset,
                         const struct buffer *piece, struct buffer *answer)
{
    OWNED(natsMsg_Destroy) natsMsg *request = NULL;
    OWNED(natsMsg_Destroy) natsMsg *reply = NULL;
    OWNED(free) char *position = text_format("%zu", offset);

    TRY(nats_error(
        natsMsg_Create(&request, assignment->subject, NULL, piece->data, (int)piece->length),
        "ask"));
    natsMsgHeader_Set(request, HEADER_VERB, verb);
    natsMsgHeader_Set(request, HEADER_OFFSET, position);
    natsMsgHeader_Set(request, HEADER_WORKER, assignment->name);
    natsMsg_InProgress(assignment->ticket, NULL);

    natsStatus status =
        natsConnection_RequestMsg(&reply, assignment->link.connection, request, REQUEST_MS);
    if (status == NATS_NO_RESPONDERS)
        return error_of_kind(ERROR_NOT_FOUND, "the operator does not wait for it any more");
    TRY(nats_error(status, "reach the operator"));
    if (natsMsg_GetDataLength(reply) > 0)
        buffer_add(answer, natsMsg_GetData(reply), (size_t)natsMsg_GetDataLength(reply));
    return NULL;
}

static struct error *download(const struct assignment *assignment, struct task_message *task)
{
    for (;;) {
        OWNED(buffer_done) struct buffer piece = {0};

        TRY(ask(assignment, "get", task->size, &(struct buffer){0}, &piece));
        if (piece.length == 0)
            return NULL;
        TRY(task_message_add(task, piece.data, piece.length));
    }
}

static struct error *upload(const struct assignment *assignment, const struct task_message *result)
{
    for (size_t offset = 0; offset < result->size;) {
        size_t length = MIN(nats_piece_size(assignment->link), result->size - offset);
        OWNED(buffer_done) struct buffer piece = {0};
        OWNED(buffer_done) struct buffer answer = {0};

        TRY(task_message_read(result, offset, length, &piece));
        TRY(ask(assignment, offset + length == result->size ? "end" : "put", offset, &piece,
                &answer));
        if (answer.length == 0)
            return error_of_kind(ERROR_NOT_FOUND, "another worker has taken it over");
        offset += length;
    }
    return NULL;
}

/* The task goes on through an outage of NATS. */
static bool is_still_wanted(void *context)
{
    struct assignment *assignment = context;
    OWNED(buffer_done) struct buffer nothing = {0};

    if (clock_steady_ms() < assignment->heartbeat_ms)
        return !stopping;

    OWNED(error_free) struct error *error = ask(assignment, "alive", 0, &nothing, &nothing);
    assignment->heartbeat_ms = clock_steady_ms() + HEARTBEAT_MS;
    return !stopping && (!error || error->kind != ERROR_NOT_FOUND);
}

/* A failure is a result too, or the task would go round the workers for ever. */
static struct error *result_for(const struct error *failure, struct task_message **result)
{
    TRY(task_message_new(result));

    cJSON *head = cJSON_CreateObject();
    json_set_string(head, "error", failure->message);
    return task_message_seal(*result, head);
}

static struct error *carry_out(struct assignment *assignment)
{
    OWNED(task_message_release) struct task_message *task = NULL;
    OWNED(task_message_release) struct task_message *result = NULL;

    if (!text_starts_with(assignment->subject, NATS_TRANSFERS) ||
        strpbrk(assignment->subject, " \t\r\n"))
        return error_of_kind(ERROR_NOT_FOUND, "it is no ticket");
    TRY(task_message_new(&task));
    TRY(download(assignment, task));
    LOG(LOG_INFO, "took a job", "ticket", assignment->subject);
    assignment->heartbeat_ms = clock_steady_ms() + HEARTBEAT_MS;

    OWNED(error_free)
    struct error *failure =
        child_run(task, (struct patience){is_still_wanted, assignment}, &result);
    if (error_is(failure, ERROR_CANCELLED))
        return TAKE(failure);
    if (failure)
        TRY(result_for(failure, &result));
    return upload(assignment, result);
}

/* The result goes before the acknowledgement, so a death in between loses nothing. */
static void take_ticket(struct nats_link link, natsMsg *ticket)
{
    OWNED(free)
    char *subject =
        text_copy_n(text_or(natsMsg_GetData(ticket), ""), (size_t)natsMsg_GetDataLength(ticket));
    OWNED(free) char *name = nats_unique_name();
    OWNED(error_free)
    struct error *error = carry_out(&(struct assignment){link, ticket, subject, .name = name});
    bool stale = error_is(error, ERROR_NOT_FOUND);

    if (error && !stale)
        LOG(LOG_WARN, "handing a job back", "ticket", subject, "error", error->message);
    if (!error || stale)
        natsMsg_Ack(ticket, NULL);
    else
        natsMsg_NakWithDelay(ticket, stopping ? 1 : SECOND_MS, NULL);
    natsConnection_FlushTimeout(link.connection, SECOND_MS);
}

/* Until something is amiss with the connection or the queue. */
static struct error *take_tickets(struct nats *nats)
{
    OWNED(natsSubscription_Destroy) natsSubscription *tickets = NULL;
    struct nats_link link = {0};
    jsSubOptions binding;

    TRY(nats_prepare(nats, &link));
    jsSubOptions_Init(&binding);
    binding.Stream = NATS_STREAM;
    binding.Consumer = NATS_CONSUMER;
    TRY(nats_error(
        js_PullSubscribe(&tickets, link.stream, NATS_TICKETS, NATS_CONSUMER, NULL, &binding, NULL),
        "subscribe"));
    LOG(LOG_INFO, "waiting for jobs", "version", EVENKEEL_VERSION);
    while (!stopping) {
        natsMsgList taken = {0};
        natsStatus status = natsSubscription_Fetch(&taken, tickets, 1, PULL_MS, NULL);

        for (int i = 0; i < taken.Count; i++)
            take_ticket(link, taken.Msgs[i]);
        natsMsgList_Destroy(&taken);
        if (status != NATS_TIMEOUT)
            TRY(nats_error(status, "take a job"));
    }
    return NULL;
}

struct error *worker_run(const struct nats_options *options)
{
    struct sigaction action = {.sa_handler = stop, .sa_flags = SA_RESTART};
    OWNED(nats_free) struct nats *nats = NULL;
    OWNED(free) char *last_failure = NULL;

    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    TRY(nats_new(options, &nats));
    while (!stopping) {
        OWNED(error_free) struct error *error = take_tickets(nats);

        if (!error)
            continue;
        if (!text_equal(error->message, last_failure))
            LOG(LOG_WARN, "will keep trying", "error", error->message);
        text_replace(&last_failure, text_copy(error->message));
        sleep(1);
    }
    return NULL;
}
