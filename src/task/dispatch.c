/* The operator's side of a task that goes through NATS. */
#include "evenkeel/task/nats.h"

#include "evenkeel/base/text.h"
#include "evenkeel/task/transfer.h"

#include <stdlib.h>
#include <string.h>

#define TICK_MS 100

/* With no word from a worker for this long, the ticket is issued again: the server may have lost
 * it. That is after the server itself would have given it to another worker. */
#define SILENCE_MS (NATS_ACK_WAIT_MS * 3 / 2)

/* Our own, since no worker may be alive to keep the task's. It allows for a queue. */
#define DEADLINE_MS (2 * TASK_TIMEOUT_MS)

struct dispatch {
    struct nats *nats;
    struct nats_link link;
    char *subject;
    unsigned tickets;
    struct task_transfer transfer;
};

static struct error *issue_ticket(struct dispatch *dispatch)
{
    /* The id drops a repeat of this publication, but not the next one. */
    OWNED(free) char *id = text_format("%s-%u", dispatch->subject, dispatch->tickets++);
    jsPubOptions options;

    jsPubOptions_Init(&options);
    options.MsgId = id;
    return nats_error(js_Publish(NULL, dispatch->link.stream, NATS_TICKETS, dispatch->subject,
                                 (int)strlen(dispatch->subject), &options, NULL),
                      "queue the job");
}

static struct error *issue_again(struct dispatch *dispatch)
{
    jsConsumerInfo *info = NULL;

    TRY(nats_prepare(dispatch->nats, &dispatch->link));
    TRY(nats_error(
        js_GetConsumerInfo(&info, dispatch->link.stream, NATS_STREAM, NATS_CONSUMER, NULL, NULL),
        "ask for workers"));

    bool deserted = info->NumWaiting == 0 && (info->NumPending > 0 || info->NumAckPending > 0) &&
                    clock_steady_ms() - nats_last_heard_ms(dispatch->nats, false) >= SILENCE_MS;
    bool backlog = info->NumPending > 0;
    jsConsumerInfo_Destroy(info);
    if (deserted)
        return error_new("no worker takes jobs from NATS: start evenkeel-render --nats-url");
    return backlog ? NULL : issue_ticket(dispatch);
}

static struct error *serve(struct dispatch *dispatch, natsMsg *message)
{
    struct transfer_request request = {
        .verb = nats_header(message, HEADER_VERB),
        .worker = nats_header(message, HEADER_WORKER),
        .offset = strtoull(nats_header(message, HEADER_OFFSET), NULL, 10),
        .piece = natsMsg_GetData(message),
        .length = (size_t)natsMsg_GetDataLength(message),
    };
    OWNED(buffer_done) struct buffer answer = {0};

    dispatch->transfer.piece_size = nats_piece_size(dispatch->link); /* a new server may differ */
    TRY(task_transfer_serve(&dispatch->transfer, request, &answer));
    if (natsMsg_GetReply(message))
        natsConnection_Publish(dispatch->link.connection, natsMsg_GetReply(message), answer.data,
                               (int)answer.length);
    return NULL;
}

static struct error *see_through(struct dispatch *dispatch, struct patience patience)
{
    OWNED(natsSubscription_Destroy) natsSubscription *requests = NULL;
    int64_t heard_ms = clock_steady_ms();
    int64_t deadline_ms = heard_ms + DEADLINE_MS;

    TRY(nats_error(
        natsConnection_SubscribeSync(&requests, dispatch->link.connection, dispatch->subject),
        "subscribe"));
    TRY(issue_ticket(dispatch));
    while (!dispatch->transfer.complete) {
        OWNED(natsMsg_Destroy) natsMsg *request = NULL;
        natsStatus status = natsSubscription_NextMsg(&request, requests, TICK_MS);
        bool silent = !request && clock_steady_ms() - heard_ms >= SILENCE_MS;

        if (!patience.lasts(patience.context) || clock_steady_ms() >= deadline_ms)
            return error_new("no worker finished the job within %s",
                             duration_text(DEADLINE_MS).text);
        if (status != NATS_TIMEOUT)
            TRY(nats_error(status, "hear from the worker"));
        if (!request && !silent)
            continue;
        TRY(request ? serve(dispatch, request) : issue_again(dispatch));
        nats_last_heard_ms(dispatch->nats, request != NULL);
        heard_ms = clock_steady_ms();
    }
    return error_wrap(task_message_open(dispatch->transfer.result), "the worker's result");
}

struct error *nats_dispatch(struct nats *nats, const struct task_message *task,
                            struct patience patience, struct task_message **out)
{
    OWNED(free) char *name = nats_unique_name();
    OWNED(free) char *subject = text_format(NATS_TRANSFERS "%s", name);
    OWNED(task_message_release) struct task_message *result = NULL;
    struct dispatch dispatch = {.nats = nats, .subject = subject, .transfer.task = task};

    TRY(nats_prepare(nats, &dispatch.link));
    TRY(task_message_new(&result));
    dispatch.transfer.result = result;

    struct error *error = see_through(&dispatch, patience);
    task_transfer_done(&dispatch.transfer);
    if (!error)
        *out = TAKE(result);
    return error;
}
