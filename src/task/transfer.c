#include "evenkeel/task/transfer.h"

#include "evenkeel/base/text.h"

/* A worker that starts from the beginning supersedes any other. A piece that does not follow on
 * gets an empty answer. */
static struct error *take_piece(struct task_transfer *transfer, struct transfer_request request,
                                struct buffer *answer)
{
    if (request.offset == 0) {
        text_replace(&transfer->sender, text_copy(request.worker));
        TRY(task_message_clear(transfer->result));
    }
    if (!text_equal(request.worker, transfer->sender) || request.offset != transfer->result->size)
        return NULL;
    TRY(task_message_add(transfer->result, request.piece, request.length));
    buffer_add_text(answer, "taken");
    transfer->complete = text_equal(request.verb, "end");
    return NULL;
}

struct error *task_transfer_serve(struct task_transfer *transfer, struct transfer_request request,
                                  struct buffer *answer)
{
    const struct task_message *task = transfer->task;

    if (text_is_one_of(request.verb, CHOICES("put", "end")))
        return take_piece(transfer, request, answer);
    if (!text_equal(request.verb, "get") || request.offset >= task->size)
        return NULL;
    return task_message_read(task, request.offset,
                             MIN(transfer->piece_size, task->size - request.offset), answer);
}

void task_transfer_done(struct task_transfer *transfer)
{
    text_replace(&transfer->sender, NULL);
}
