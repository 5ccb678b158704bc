#include "evenkeel/base/subprocess.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CAPTURE_LIMIT (16 * MIB)
#define READ_STEP (4 * KIB)
#define TICK_MS 100
#define STREAM_COUNT 3
#define EXIT_NOT_STARTED 126

struct pipe {
    int reader;
    int writer;
};

static void close_end(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static void pipe_done(struct pipe *pipe)
{
    close_end(&pipe->reader);
    close_end(&pipe->writer);
}
DEFINE_OWNED_VALUE(pipe_done)

static struct error *not_started(int code)
{
    return error_new("cannot be started: %s", strerror(code));
}

static struct error *pipe_open(struct pipe *pipe)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return not_started(errno);
    *pipe = (struct pipe){ends[0], ends[1]};
    return NULL;
}

/* Not left to execvp(), which hands a file that it cannot run to a shell. */
char *subprocess_find_program(const char *name)
{
    OWNED(free) char *folders = text_copy(text_or(getenv("PATH"), "/usr/bin:/bin"));
    char *rest = folders;

    if (strchr(name, '/'))
        return access(name, F_OK) == 0 ? text_copy(name) : NULL;
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        OWNED(free) char *path = text_format("%s/%s", folder, name);

        if (folder[0] == '/' && access(path, X_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}

/* Each is first copied out of the way, since one stream may have the number of another. */
static bool connect_streams(const int *streams, int capture)
{
    int copies[STREAM_COUNT];

    for (int i = 0; i < STREAM_COUNT; i++) {
        int source = streams[i] == STREAM_CAPTURED ? capture : streams[i];

        if (source == STREAM_NULL)
            source = open("/dev/null", O_RDWR | O_CLOEXEC);
        copies[i] = fcntl(source, F_DUPFD_CLOEXEC, STREAM_COUNT);
    }
    for (int i = 0; i < STREAM_COUNT; i++)
        if (dup2(copies[i], i) != i)
            return false;
    return true;
}

/* Closes all but the standard streams and `report`, which it moves to just after them. */
static bool close_others(int *report)
{
    if (*report != STREAM_COUNT && dup3(*report, STREAM_COUNT, O_CLOEXEC) < 0)
        return false;
    *report = STREAM_COUNT;
    closefrom(STREAM_COUNT + 1);
    return true;
}

/* In the child. If the program cannot be started, errno is written to `report`. */
static _Noreturn void execute(const struct subprocess *subprocess, const char *program, int capture,
                              int report)
{
    sigset_t none; /* our threads block SIGTERM, and the program would inherit that */

    sigemptyset(&none);
    if (connect_streams(subprocess->streams, capture) && close_others(&report) &&
        (!subprocess->has_own_session || setsid() > 0) &&
        (!subprocess->folder || chdir(subprocess->folder) == 0) &&
        (!subprocess->prepare || subprocess->prepare(program)) &&
        pthread_sigmask(SIG_SETMASK, &none, NULL) == 0)
        execve(program, subprocess->arguments,
               subprocess->environment ? subprocess->environment : environ);

    int code = errno;
    _exit(write(report, &code, sizeof code) > 0 ? EXIT_NOT_STARTED : EXIT_FAILURE);
}

/* fork() and not posix_spawn(), which cannot confine a child. */
static struct error *start(const struct subprocess *subprocess, int capture, pid_t *child)
{
    OWNED(free) char *program = subprocess_find_program(subprocess->arguments[0]);
    OWNED(pipe_done) struct pipe report = {-1, -1};
    int code = 0;

    if (!program)
        return not_started(ENOENT);
    TRY(pipe_open(&report));
    *child = fork();
    if (*child < 0)
        return not_started(errno);
    if (*child == 0)
        execute(subprocess, program, capture, report.writer);
    close_end(&report.writer);
    if (TEMP_FAILURE_RETRY(read(report.reader, &code, sizeof code)) <= 0)
        return NULL;
    waitpid(*child, NULL, 0);
    return not_started(code);
}

/* It is left unreaped, so that its number cannot become another's. */
static bool has_ended(pid_t child, bool may_block)
{
    siginfo_t end = {0};
    int options = WEXITED | WNOWAIT | (may_block ? 0 : WNOHANG);

    return TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)child, &end, options)) != 0 || end.si_pid != 0;
}

/* False if nothing came in time. At the end of the stream it closes `reader`. */
static bool capture_some(int *reader, int wait_ms, struct buffer *captured)
{
    if (poll(&(struct pollfd){.fd = *reader, .events = POLLIN}, 1, wait_ms) <= 0)
        return false;

    ssize_t length = read(*reader, buffer_reserve(captured, READ_STEP), READ_STEP);
    buffer_commit(captured, (size_t)MAX(length, 0));
    if (length <= 0)
        close_end(reader);
    return true;
}

static struct error *check_limits(const struct subprocess *subprocess, int64_t started_ms)
{
    if (subprocess->is_wanted && !subprocess->is_wanted(subprocess->context))
        return error_of_kind(ERROR_CANCELLED, "it was stopped, since its result is not needed");
    if (subprocess->timeout_ms > 0 && clock_steady_ms() - started_ms >= subprocess->timeout_ms)
        return error_new("it took longer than the limit of %s",
                         duration_text(subprocess->timeout_ms).text);
    if (subprocess->captured && subprocess->captured->length > CAPTURE_LIMIT)
        return error_new("it printed more than %zu MiB", CAPTURE_LIMIT / MIB);
    return NULL;
}

/* The end of the stream is not waited for: a browser that a login has opened may keep it open. */
static struct error *await_end(const struct subprocess *subprocess, pid_t child, int *reader)
{
    int64_t started_ms = clock_steady_ms();
    bool is_limited = subprocess->timeout_ms > 0 || subprocess->is_wanted;

    for (int wait_ms = 1;;) {
        TRY(check_limits(subprocess, started_ms));

        bool is_over = has_ended(child, !is_limited && *reader < 0);
        if (capture_some(reader, is_over ? 0 : wait_ms, subprocess->captured))
            wait_ms = 1;
        else if (is_over)
            return NULL;
        else
            wait_ms = MIN(2 * wait_ms, TICK_MS);
    }
}

struct error *subprocess_run(const struct subprocess *subprocess, int *status)
{
    OWNED(pipe_done) struct pipe capture = {-1, -1};
    pid_t child = 0;

    thread_assert_may_wait();
    if (subprocess->captured)
        TRY(pipe_open(&capture));
    TRY(start(subprocess, capture.writer, &child));
    close_end(&capture.writer);

    struct error *error = await_end(subprocess, child, &capture.reader);
    kill(subprocess->has_own_session ? -child : child, SIGKILL);
    waitpid(child, status, 0);

    /* As the first process of a container, we inherit the orphans of its session. */
    while (subprocess->has_own_session && waitpid(-child, NULL, 0) > 0)
        continue;
    return error;
}

struct error *subprocess_check_status(int status, int highest_good_status)
{
    if (WIFSIGNALED(status))
        return error_new("killed by signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status) > highest_good_status)
        return error_new("exit status %d", WEXITSTATUS(status));
    return NULL;
}
