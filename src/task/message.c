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

struct error *parcel_new(struct parcel **parcel)
{
    OWNED(free) char *path = text_format("%s/evenkeel-XXXXXX", file_temporary_folder());
    int file = mkostemp(path, O_CLOEXEC);

    if (file < 0)
        return error_new("cannot make a file in %s: %s", file_temporary_folder(), strerror(errno));
    unlink(path);
    *parcel = parcel_on(file);
    return NULL;
}

struct parcel *parcel_on(int file)
{
    struct parcel *parcel = xcalloc(1, sizeof *parcel);

    parcel->file = file;
    parcel->references = 1;
    return parcel;
}

struct parcel *parcel_retain(struct parcel *parcel)
{
    if (parcel)
        parcel->references++;
    return parcel;
}

void parcel_release(struct parcel *parcel)
{
    if (!parcel || --parcel->references > 0)
        return;
    close(parcel->file);
    cJSON_Delete(parcel->head);
    free(parcel);
}

struct error *parcel_add(struct parcel *parcel, const void *bytes, size_t length)
{
    if (parcel->size + length > PARCEL_LIMIT)
        return error_new("it passes the limit of %zu MiB", DOWNLOAD_LIMIT / MIB);
    for (size_t done = 0; done < length;) {
        ssize_t written =
            pwrite(parcel->file, (const char *)bytes + done, length - done, (off_t)parcel->size);

        if (written < 0)
            return error_new("cannot write a temporary file: %s", strerror(errno));
        done += (size_t)written;
        parcel->size += (size_t)written;
    }
    return NULL;
}

struct error *parcel_add_body_of(struct parcel *parcel, const struct parcel *other)
{
    for (size_t offset = 0; offset < other->length; offset += PIECE_SIZE) {
        OWNED(buffer_done) struct buffer piece = {0};

        TRY(parcel_read(other, offset, MIN(PIECE_SIZE, other->length - offset), &piece));
        TRY(parcel_add(parcel, piece.data, piece.length));
    }
    return NULL;
}

struct error *parcel_clear(struct parcel *parcel)
{
    parcel->size = 0;
    return ftruncate(parcel->file, 0) == 0 ? NULL : error_new("%s", strerror(errno));
}

struct error *parcel_add_file(struct parcel *parcel, cJSON *head, const char *name,
                              const struct buffer *bytes)
{
    cJSON *files = json_member(head, "files");
    cJSON *file = json_append_object(files ? files : cJSON_AddArrayToObject(head, "files"));

    json_set_string(file, "name", name);
    json_set_integer(file, "length", (int64_t)bytes->length);
    return parcel_add(parcel, bytes->data, bytes->length);
}

struct error *parcel_seal(struct parcel *parcel, cJSON *head)
{
    json_set_integer(head, "format", JOB_FORMAT);
    parcel->head = head;
    parcel->length = parcel->size;

    OWNED(free) char *text = json_print(head);
    OWNED(free) char *tail = text_format("%s%0*zx", text, TRAILER_LENGTH, parcel->length);
    return parcel_add(parcel, tail, strlen(tail));
}

struct error *parcel_open(struct parcel *parcel)
{
    OWNED(buffer_done) struct buffer trailer = {0};
    OWNED(buffer_done) struct buffer head = {0};
    struct stat facts = {0};

    if (fstat(parcel->file, &facts) != 0 || facts.st_size < TRAILER_LENGTH)
        return error_new("it is cut off");
    parcel->size = (size_t)facts.st_size;

    size_t end = parcel->size - TRAILER_LENGTH;
    TRY(parcel_read(parcel, end, TRAILER_LENGTH, &trailer));
    parcel->length = strtoull(buffer_text(&trailer), NULL, 16);
    if (parcel->length > end || end - parcel->length > HEAD_LIMIT)
        return error_new("it is cut off");
    TRY(parcel_read(parcel, parcel->length, end - parcel->length, &head));
    TRY(json_parse(buffer_text(&head), head.length, &parcel->head));
    if (json_integer(parcel->head, "format", 0) != JOB_FORMAT)
        return error_new("evenkeel and evenkeel-render are of different versions");
    return NULL;
}

struct error *parcel_read(const struct parcel *parcel, size_t offset, size_t length,
                          struct buffer *bytes)
{
    if (offset > parcel->size || length > parcel->size - offset ||
        pread(parcel->file, buffer_reserve(bytes, length), length, (off_t)offset) !=
            (ssize_t)length)
        return error_new("a temporary file is cut off");
    buffer_commit(bytes, length);
    return NULL;
}

struct error *parcel_read_lines(const struct parcel *parcel,
                                struct error *(*visit)(void *context, cJSON *value), void *context)
{
    OWNED(buffer_done) struct buffer text = {0};

    for (size_t offset = 0; offset < parcel->length; offset += PIECE_SIZE) {
        size_t searched = text.length;

        TRY(parcel_read(parcel, offset, MIN(PIECE_SIZE, parcel->length - offset), &text));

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
