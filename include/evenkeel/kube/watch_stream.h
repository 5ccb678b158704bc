/* The body of a watch: one event per line, arriving in pieces of any size. */
#pragma once

#include "evenkeel/base/json.h"

/* A zeroed one, with a handler, is ready for use. */
struct watch_stream {
    /* Gets every event but an error: `type` may be BOOKMARK, and either may be NULL. */
    void (*event)(void *context, const char *type, const cJSON *object);
    void *context;
    struct buffer partial_event;
};

/* An error, the server's included, is the end of the stream. */
MUST_USE struct error *watch_stream_feed(struct watch_stream *stream, const char *bytes,
                                         size_t length);

/* Drops the event that has half arrived. */
void watch_stream_reset(struct watch_stream *stream);
