#include "evenkeel/base/file.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_LIMIT (16 * MIB)
#define READ_STEP (4 * KIB)
#define OPEN_FOLDER_LIMIT 16

static struct error *read_to_end(int descriptor, size_t limit, int64_t timeout_ms,
                                 struct buffer *contents)
{
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;

    while (contents->length <= limit) {
        struct pollfd readable = {.fd = descriptor, .events = POLLIN};
        int64_t left_ms = deadline_ms - clock_steady_ms();

        if (left_ms <= 0 || poll(&readable, 1, (int)left_ms) == 0)
            return error_new("no answer within %s", duration_text(timeout_ms).text);

        ssize_t length = read(descriptor, buffer_reserve(contents, READ_STEP), READ_STEP);
        if (length < 0)
            return error_new("%s", strerror(errno));
        buffer_commit(contents, (size_t)length);
        if (length == 0)
            return NULL;
    }
    return error_new("more than %zu MiB", limit / MIB);
}

struct error *file_read_up_to(const char *path, size_t limit, struct buffer *contents)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);

    if (descriptor < 0)
        return error_new("%s: %s", path, strerror(errno));

    struct error *error = read_to_end(descriptor, limit, MINUTE_MS, contents);
    close(descriptor);
    return error_wrap(error, "%s", path);
}

struct error *file_read(const char *path, struct buffer *contents)
{
    return file_read_up_to(path, READ_LIMIT, contents);
}

struct error *file_read_input(size_t limit, struct buffer *contents)
{
    return error_wrap(read_to_end(STDIN_FILENO, limit, HOUR_MS, contents), "standard input");
}

void file_make_parents(const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        OWNED(free) char *folder = text_copy_n(path, (size_t)(slash - path));

        mkdir(folder, 0700);
    }
}

struct error *file_write(const char *path, const void *bytes, size_t length)
{
    file_make_parents(path);

    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_new("%s: %s", path, strerror(errno));

    errno = ENOSPC; /* what a short write means */
    bool whole = length == 0 || write(descriptor, bytes, length) == (ssize_t)length;
    struct error *error = whole ? NULL : error_new("%s: %s", path, strerror(errno));
    close(descriptor);
    return error;
}

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *place)
{
    (void)facts;
    (void)type;
    (void)place;
    remove(path);
    return 0;
}

void file_remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDER_LIMIT, FTW_DEPTH | FTW_PHYS);
}

const char *file_temporary_folder(void)
{
    return text_or(getenv("TMPDIR"), "/tmp");
}
