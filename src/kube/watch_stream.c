#include "evenkeel/kube/watch_stream.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#include <string.h>

#define EVENT_LIMIT (32 * MIB)

static struct error *take_event(struct watch_stream *stream)
{
    OWNED(buffer_done) struct buffer line = stream->partial_event;
    OWNED(cJSON_Delete) cJSON *event = NULL;

    stream->partial_event = (struct buffer){0};
    TRY(json_parse(line.data, line.length, &event));

    const char *type = json_string(event, "type");
    const cJSON *object = json_member(event, "object");

    if (text_equal(type, "ERROR"))
        return api_error_from_status(object);
    stream->event(stream->context, type, object);
    return NULL;
}

struct error *watch_stream_feed(struct watch_stream *stream, const char *bytes, size_t length)
{
    for (const char *end; (end = memchr(bytes, '\n', length));) {
        size_t used = (size_t)(end - bytes) + 1;

        buffer_add(&stream->partial_event, bytes, used);
        TRY(take_event(stream));
        bytes += used;
        length -= used;
    }
    buffer_add(&stream->partial_event, bytes, length);
    if (stream->partial_event.length > EVENT_LIMIT)
        return error_new("an event is larger than %zu MiB", EVENT_LIMIT / MIB);
    return NULL;
}

void watch_stream_reset(struct watch_stream *stream)
{
    buffer_done(&stream->partial_event);
}
