/* What the API server sends about a command in a Pod: its output, which is only counted, and how it
 * ended. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/error.h"

/* A zeroed one is ready for use. */
struct exec_stream {
    unsigned char channel; /* of the message that is arriving */
    struct buffer status;
    size_t output_bytes;
};

/* Takes a fragment of a WebSocket message. The error is that the command has written too much. */
MUST_USE struct error *exec_stream_feed(struct exec_stream *stream, bool starts_message,
                                        const unsigned char *bytes, size_t length);

/* Once the connection has closed. */
MUST_USE struct error *exec_stream_exit_code(const struct exec_stream *stream, int *exit_code);

void exec_stream_done(struct exec_stream *stream);
DEFINE_OWNED_VALUE(exec_stream_done)
