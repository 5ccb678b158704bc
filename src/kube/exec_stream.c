#include "evenkeel/kube/exec_stream.h"

#include "evenkeel/base/json.h"
#include "evenkeel/base/text.h"

#include <stdlib.h>
#include <string.h>

#define STATUS_CHANNEL 3
#define STATUS_LIMIT (64 * KIB)
#define OUTPUT_LIMIT (16 * MIB)

struct error *exec_stream_feed(struct exec_stream *stream, bool starts_message,
                               const unsigned char *bytes, size_t length)
{
    if (starts_message && length > 0) {
        stream->channel = *bytes++;
        length--;
    }
    if (stream->channel == STATUS_CHANNEL && stream->status.length < STATUS_LIMIT)
        buffer_add(&stream->status, bytes, length);
    else
        stream->output_bytes += length;
    if (stream->output_bytes > OUTPUT_LIMIT)
        return error_new("it wrote more than %zu MiB", OUTPUT_LIMIT / MIB);
    return NULL;
}

/* The runtime's words come last, after an id that is new each time and would churn the status. */
static struct error *failure_of(const char *message)
{
    for (const char *const *lead =
             CHOICES("failed to start exec \"", "\": ", "container process: ");
         *lead; lead++) {
        if (!strstr(message, *lead))
            break;
        message = strstr(message, *lead) + strlen(*lead);
    }
    return error_new("%s", text_or(message, "it failed, and the server does not say why"));
}

/* The top-level message differs between versions; the cause does not. */
struct error *exec_stream_exit_code(const struct exec_stream *stream, int *exit_code)
{
    const struct buffer *text = &stream->status;
    OWNED(cJSON_Delete) cJSON *status = NULL;

    error_free(json_parse(buffer_text(text), text->length, &status));

    const cJSON *cause = json_find(json_get(status, "details.causes"), "reason", "ExitCode");
    int code = (int)strtol(text_or(json_string(cause, "message"), "0"), NULL, 10);
    if (code == 0 && !text_equal(json_string(status, "status"), "Success"))
        return failure_of(
            text_or(json_string(status, "message"), "the connection ended before the command did"));
    *exit_code = code;
    return NULL;
}

void exec_stream_done(struct exec_stream *stream)
{
    buffer_done(&stream->status);
}

char *exec_command_query(const cJSON *command)
{
    struct buffer query = {0};
    const cJSON *word = NULL;

    cJSON_ArrayForEach (word, command) {
        OWNED(free) char *escaped = text_url_escape(text_or(cJSON_GetStringValue(word), ""));

        buffer_printf(&query, "&command=%s", escaped);
    }
    return buffer_take(&query);
}
