/* The body of a watch, and all that reads the objects in it. */
#include "fuzz.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/watch_stream.h"
#include "evenkeel/payload/observation.h"

static void on_event(void *count, const char *type, const cJSON *object)
{
    struct resource resource = {
        .api_version = text_or(json_string(object, "apiVersion"), "v1"),
        .kind = text_or(json_string(object, "kind"), "Widget"),
        .has_status = text_equal(type, "ADDED"),
    };
    OWNED(shared_release) struct observation *seen = observation_new(&resource, object);

    require(!observation_differs(seen, seen), "an observation equals itself");
    shared_release(trigger_new(&resource, object));
    ++*(size_t *)count;
}

static size_t count_events(const struct buffer *input, size_t piece_size)
{
    size_t count = 0;
    struct watch_stream stream = {on_event, .context = &count};

    for (size_t at = 0; at < input->length; at += piece_size)
        if (!succeeds(
                watch_stream_feed(&stream, input->data + at, MIN(piece_size, input->length - at))))
            break;
    watch_stream_reset(&stream);
    return count;
}

void fuzz(const struct buffer *input)
{
    require(count_events(input, input->length) == count_events(input, 7),
            "the size of the pieces makes no difference");
}
