#include "evenkeel/task/message.h"

#include "evenkeel/base/file.h"
#include "evenkeel/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIECE_SIZE (64 * KIB)
#define HEAD_LIMIT (32 * MIB)
#define TRAILER_LENGTH 16 /* the length of the body, in hexadecimal */

struct error *task_message_new(struct task_message **message)
{
    OWNED(free) char *path = text_format("%s/evenkeel-XXXXXX", file_temporary_folder());
    int file = mkostemp(path, O_CLOEXEC);

    if (file < 0)
        return error_new("cannot make a file in %s: %s", file_temporary_folder(), strerror(errno));
    unlink(path);
    *message = task_message_on(file);
    return NULL;
}

struct task_message *task_message_on(int file)
{
    struct task_message *message = xcalloc(1, sizeof *message);

    message->file = file;
    message->references = 1;
    return message;
}

struct task_message *task_message_retain(struct task_message *message)
{
    if (message)
        message->references++;
    return message;
}

void task_message_release(struct task_message *message)
{
    if (!message || --message->references > 0)
        return;
    close(message->file);
    cJSON_Delete(message->head);
    free(message);
}

struct error *task_message_add(struct task_message *message, const void *bytes, size_t length)
{
    if (message->size + length > TASK_MESSAGE_LIMIT)
        return error_new("it passes the limit of %zu MiB", DOWNLOAD_LIMIT / MIB);
    for (size_t done = 0; done < length;) {
        ssize_t written =
            pwrite(message->file, (const char *)bytes + done, length - done, (off_t)message->size);

        if (written < 0)
            return error_new("cannot write a temporary file: %s", strerror(errno));
        done += (size_t)written;
        message->size += (size_t)written;
    }
    return NULL;
}

struct error *task_message_add_body_of(struct task_message *message,
                                       const struct task_message *other)
{
    for (size_t offset = 0; offset < other->length; offset += PIECE_SIZE) {
        OWNED(buffer_done) struct buffer piece = {0};

        TRY(task_message_read(other, offset, MIN(PIECE_SIZE, other->length - offset), &piece));
        TRY(task_message_add(message, piece.data, piece.length));
    }
    return NULL;
}

struct error *task_message_clear(struct task_message *message)
{
    message->size = 0;
    return ftruncate(message->file, 0) == 0 ? NULL : error_new("%s", strerror(errno));
}

struct error *task_message_add_file(struct task_message *message, cJSON *head, const char *name,
                                    const struct buffer *bytes)
{
    cJSON *files = json_member(head, "files");
    cJSON *file = json_append_object(files ? files : cJSON_AddArrayToObject(head, "files"));

    json_set_string(file, "name", name);
    json_set_integer(file, "length", (int64_t)bytes->length);
    return task_message_add(message, bytes->data, bytes->length);
}

struct error *task_message_seal(struct task_message *message, cJSON *head)
{
    json_set_integer(head, "format", TASK_MESSAGE_FORMAT);
    message->head = head;
    message->length = message->size;

    OWNED(free) char *text = json_print(head);
    OWNED(free) char *tail = text_format("%s%0*zx", text, TRAILER_LENGTH, message->length);
    return task_message_add(message, tail, strlen(tail));
}

struct error *task_message_open(struct task_message *message)
{
    OWNED(buffer_done) struct buffer trailer = {0};
    OWNED(buffer_done) struct buffer head = {0};
    struct stat facts = {0};

    if (fstat(message->file, &facts) != 0 || facts.st_size < TRAILER_LENGTH)
        return error_new("it is cut off");
    message->size = (size_t)facts.st_size;

    size_t end = message->size - TRAILER_LENGTH;
    TRY(task_message_read(message, end, TRAILER_LENGTH, &trailer));
    message->length = strtoull(buffer_text(&trailer), NULL, 16);
    if (message->length > end || end - message->length > HEAD_LIMIT)
        return error_new("it is cut off");
    TRY(task_message_read(message, message->length, end - message->length, &head));
    TRY(json_parse(buffer_text(&head), head.length, &message->head));
    if (json_integer(message->head, "format", 0) != TASK_MESSAGE_FORMAT)
        return error_new("evenkeel and evenkeel-render are of different versions");
    return NULL;
}

struct error *task_message_read(const struct task_message *message, size_t offset, size_t length,
                                struct buffer *bytes)
{
    if (offset > message->size || length > message->size - offset ||
        pread(message->file, buffer_reserve(bytes, length), length, (off_t)offset) !=
            (ssize_t)length)
        return error_new("a temporary file is cut off");
    buffer_commit(bytes, length);
    return NULL;
}

struct error *task_message_read_lines(const struct task_message *message,
                                      struct error *(*visit)(void *context, cJSON *value),
                                      void *context)
{
    OWNED(buffer_done) struct buffer text = {0};

    for (size_t offset = 0; offset < message->length; offset += PIECE_SIZE) {
        size_t searched = text.length;

        TRY(task_message_read(message, offset, MIN(PIECE_SIZE, message->length - offset), &text));

        const char *last = memrchr(buffer_text(&text) + searched, '\n', text.length - searched);
        for (const char *at = buffer_text(&text); last && at <= last;) {
            OWNED(cJSON_Delete) cJSON *value = NULL;

            TRY(json_lines_next(&at, &value));
            TRY(visit(context, value));
        }
        if (last)
            buffer_drop_front(&text, (size_t)(last + 1 - text.data));
    }
    return text.length == 0 ? NULL : error_new("its last line is cut off");
}
