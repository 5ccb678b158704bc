/* A worker's messages about one task, and the result that they add up to. Each part is a line
 * "VERB WORKER OFFSET" and a piece. */
#include "fuzz.h"

#include "evenkeel/base/text.h"
#include "evenkeel/payload/generated.h"
#include "evenkeel/task/transfer.h"

#include <string.h>

#define PIECE_SIZE 16

static struct error *serve(struct task_transfer *transfer, const struct buffer *message)
{
    size_t line_length = strcspn(buffer_text(message), "\n");
    size_t start = MIN(line_length + 1, message->length);
    OWNED(free) char *line = text_copy_n(buffer_text(message), line_length);
    OWNED(buffer_done) struct buffer answer = {0};
    struct transfer_request request = {.piece = buffer_text(message) + start,
                                       .length = message->length - start};
    char *rest = line;

    request.verb = strsep(&rest, " ");
    request.worker = text_or(strsep(&rest, " "), "");
    request.offset = strtoull(text_or(rest, ""), NULL, 10);
    TRY(task_transfer_serve(transfer, request, &answer));
    require(answer.length <= PIECE_SIZE, "an answer fits into a message");
    return NULL;
}

static struct error *add_record(void *builder, cJSON *record)
{
    cJSON *object = json_ensure_object(record, "object");
    OWNED(cJSON_Delete) cJSON *earlier = cJSON_Duplicate(object, true);
    const cJSON *pointer = NULL;

    cJSON_ArrayForEach (pointer, json_member(record, "generated"))
        generated_keep(object, earlier, text_or(cJSON_GetStringValue(pointer), "/"));
    return builder_add_rendered(builder, (struct item){.file = "input"}, object);
}

static struct error *converse(const struct buffer *input, struct builder *builder)
{
    OWNED(task_message_release) struct task_message *task = NULL;
    OWNED(task_message_release) struct task_message *result = NULL;

    TRY(task_message_new(&task));
    TRY(task_message_seal(task, cJSON_CreateObject()));
    TRY(task_message_new(&result));

    OWNED(task_transfer_done)
    struct task_transfer transfer = {task, result, .piece_size = PIECE_SIZE};
    for (size_t offset = 0; !transfer.complete;) {
        OWNED(buffer_done) struct buffer message = {0};

        if (!next_part(input, &offset, &message))
            return error_new("the worker has gone");
        TRY(serve(&transfer, &message));
    }
    TRY(task_message_open(result));
    return task_message_read_lines(result, add_record, builder);
}

void fuzz(const struct buffer *input)
{
    OWNED(builder_free) struct builder *builder = new_builder();

    if (succeeds(converse(input, builder)))
        check_built(builder);
}
