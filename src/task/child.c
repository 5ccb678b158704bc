#include "evenkeel/task/child.h"

#include "evenkeel/base/file.h"
#include "evenkeel/base/list.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/access.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM "evenkeel-render"
#define TICK_MS 100

/* Beside the running program, so that the two are of one version. */
static struct error *find_program(char **path)
{
    OWNED(free) char *self = realpath("/proc/self/exe", NULL);

    *path = text_format("%s/" PROGRAM, self ? dirname(self) : ".");
    if (access(*path, X_OK) == 0)
        return NULL;
    return error_new("this source needs " PROGRAM
                     ", which is not installed beside this program; in a cluster, "
                     "use the default image and not the slim one");
}

static void make_environment(const char *folder, struct list *environment)
{
    static const char *const inherited[] = {"PATH",     "http_proxy", "https_proxy",  "HTTPS_PROXY",
                                            "no_proxy", "NO_PROXY",   "UBSAN_OPTIONS"};

    for (size_t i = 0; i < ARRAY_SIZE(inherited); i++)
        if (getenv(inherited[i]))
            list_add(environment, text_format("%s=%s", inherited[i], getenv(inherited[i])));
    list_add(environment, text_format("HOME=%s", folder));
    list_add(environment, text_format("TMPDIR=%s", folder));
    list_add(environment, NULL);
}

/* `descriptors` become its standard input, output and error. */
static struct error *spawn(char *program, const char *folder, const int descriptors[3],
                           pid_t *child)
{
    char *const arguments[] = {program, "--job", NULL};
    OWNED(list_free_all) struct list environment = {0};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;

    make_environment(folder, &environment);
    posix_spawn_file_actions_init(&files);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&files, descriptors[i], i);
    posix_spawn_file_actions_addclosefrom_np(&files, 3); /* such as a socket to the API server */
    posix_spawn_file_actions_addchdir_np(&files, folder);

    /* A session of its own: one signal then ends its tools too, and ssh finds no terminal. */
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);

    int failure = posix_spawn(child, program, &files, &attributes, arguments,
                              (char *const *)environment.items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure ? error_new("cannot start " PROGRAM ": %s", strerror(failure)) : NULL;
}

/* Its standard error ends when it does. It says something there only as it crashes. */
static struct error *await_end(int descriptor, struct patience patience, struct buffer *last_words)
{
    int64_t deadline_ms = clock_steady_ms() + TASK_TIMEOUT_MS;

    while (patience.lasts(patience.context)) {
        char bytes[4 * KIB];

        if (clock_steady_ms() >= deadline_ms)
            return error_new("it took longer than the limit of %s",
                             duration_text(TASK_TIMEOUT_MS).text);
        if (poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, TICK_MS) <= 0)
            continue;

        ssize_t length = read(descriptor, bytes, sizeof bytes);
        if (length <= 0)
            return NULL;
        if (last_words->length < sizeof bytes)
            buffer_add(last_words, bytes, (size_t)length);
    }
    return error_of_kind(ERROR_CANCELLED, "it was given up");
}

static struct error *supervise(pid_t child, int descriptor, struct patience patience)
{
    OWNED(buffer_done) struct buffer last_words = {0};
    struct error *error = await_end(descriptor, patience, &last_words);
    siginfo_t end = {0};

    /* The group is killed before its leader is reaped, while its number cannot be another's. */
    if (!error)
        waitid(P_PID, (id_t)child, &end, WEXITED | WNOWAIT);
    kill(-child, SIGKILL);
    while (waitpid(-child, NULL, 0) > 0)
        continue;
    if (error || (end.si_code == CLD_EXITED && end.si_status == 0))
        return error;

    OWNED(free) char *words = text_one_line(buffer_text(&last_words), 400);
    return error_new(PROGRAM " ended with %s %d: %s",
                     end.si_code == CLD_EXITED ? "status" : "signal", end.si_status,
                     text_or(words, "it gave no reason"));
}

static struct error *run_in(char *program, const char *folder, const struct task_message *task,
                            const struct task_message *result, struct patience patience)
{
    int ends[2];
    pid_t child = 0;

    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_new("cannot start " PROGRAM ": %s", strerror(errno));

    struct error *error =
        spawn(program, folder, (int[]){task->file, result->file, ends[1]}, &child);
    close(ends[1]);
    if (!error)
        error = supervise(child, ends[0], patience);
    close(ends[0]);
    return error;
}

struct error *child_run(const struct task_message *task, struct patience patience,
                        struct task_message **out)
{
    OWNED(free) char *program = NULL;
    OWNED(free) char *folder = text_format("%s/evenkeel-job-XXXXXX", file_temporary_folder());
    OWNED(task_message_release) struct task_message *result = NULL;

    TRY(find_program(&program));
    TRY(task_message_new(&result));
    if (!mkdtemp(folder))
        return error_new("cannot make a folder in %s: %s", file_temporary_folder(),
                         strerror(errno));

    struct error *error = run_in(program, folder, task, result, patience);
    file_remove_tree(folder);
    TRY(error);
    TRY(error_wrap(task_message_open(result), "the result of " PROGRAM));
    *out = TAKE(result);
    return NULL;
}
