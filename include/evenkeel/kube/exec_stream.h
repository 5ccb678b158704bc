/* The protocol of a command in a Pod, without the I/O: how it is asked for, its output, which is
 * only counted, and how it ended. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/error.h"

/* Of the command once it is percent-encoded: libwebsockets has room for about 2 KB of URL. */
#define EXEC_COMMAND_LIMIT ((size_t)1200)

/* What the command adds to the URL. */
char *exec_command_query(const cJSON *command);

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
