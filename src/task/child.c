#include "evenkeel/task/child.h"

#include "evenkeel/base/file.h"
#include "evenkeel/base/list.h"
#include "evenkeel/base/subprocess.h"
#include "evenkeel/base/text.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM "evenkeel-render"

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

static struct error *run_in(char *program, const char *folder, const struct task_message *task,
                            const struct task_message *result, struct patience patience)
{
    OWNED(list_free_all) struct list environment = {0};
    OWNED(buffer_done) struct buffer last_words = {0}; /* it writes them only as it crashes */
    int status = 0;

    make_environment(folder, &environment);

    struct subprocess render = {
        .arguments = (char *const[]){program, "--job", NULL},
        .environment = (char *const *)environment.items,
        .folder = folder,
        .streams = {task->file, result->file, STREAM_CAPTURED},
        .captured = &last_words,
        .has_own_session = true, /* its tools end with it, and ssh finds no terminal */
        .timeout_ms = TASK_TIMEOUT_MS,
        .is_wanted = patience.lasts,
        .context = patience.context,
    };
    TRY(subprocess_run(&render, &status));
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0)
        return NULL;

    OWNED(free) char *words = text_one_line(buffer_text(&last_words), 400);
    return error_new(PROGRAM " ended with %s %d: %s", WIFEXITED(status) ? "status" : "signal",
                     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                     text_or(words, "it gave no reason"));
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
