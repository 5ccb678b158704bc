/* A job on its way to a worker and the result on its way back, piece by piece. This is the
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

/* Both parcels are lent. */
struct parcel_transfer {
    const struct parcel *job;
    struct parcel *result;
    size_t piece_size;
    char *sender; /* the worker whose result is arriving */
    bool complete;
};

MUST_USE struct error *parcel_transfer_serve(struct parcel_transfer *transfer,
                                             struct transfer_request request,
                                             struct buffer *answer);
void parcel_transfer_done(struct parcel_transfer *transfer);
DEFINE_OWNED_VALUE(parcel_transfer_done)
