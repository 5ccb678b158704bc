/* A task on its way to a worker and the result on its way back, piece by piece. This is the
 * operator's end, apart from what carries the messages. */
#pragma once

#include "evenkeel/task/message.h"

struct transfer_request {
    const char *verb; /* "get", "alive", "put", or "end" for the last put */
    const char *worker;
    size_t offset;
    const char *piece;
    size_t length;
};

/* Both messages are lent. */
struct task_transfer {
    const struct task_message *task;
    struct task_message *result;
    size_t piece_size;
    char *sender; /* the worker whose result is arriving */
    bool complete;
};

MUST_USE struct error *task_transfer_serve(struct task_transfer *transfer,
                                           struct transfer_request request, struct buffer *answer);
void task_transfer_done(struct task_transfer *transfer);
DEFINE_OWNED_VALUE(task_transfer_done)
