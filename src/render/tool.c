#include "tool.h"

#include "evenkeel/base/file.h"
#include "evenkeel/base/subprocess.h"
#include "evenkeel/base/text.h"
#include "evenkeel/render/tree.h"
#include "evenkeel/task/message.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_FILE "tool.out"
#define COMPLAINT_FILE "tool.err"

void tool_add(struct tool *tool, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    list_add(&tool->arguments, text_vformat(format, arguments));
    va_end(arguments);
}

void tool_add_all(struct tool *tool, const char *const *words)
{
    for (; *words; words++)
        tool_add(tool, "%s", *words);
}

void tool_done(struct tool *tool)
{
    list_clear(&tool->arguments, free);
}

static bool limit_self(const char *program)
{
    (void)program;
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
           setrlimit(RLIMIT_FSIZE, &(struct rlimit){DOWNLOAD_LIMIT, DOWNLOAD_LIMIT}) == 0;
}

static bool limit_and_confine_self(const char *program)
{
    return limit_self(program) && confine_self(program);
}

static int create_file(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

/* Its output goes to files, where the limit on their size applies. */
static struct error *run_to_files(const struct tool *tool, int *status)
{
    OWNED(list_done) struct list arguments = {0};

    LIST_FOREACH (char, argument, &tool->arguments)
        list_add(&arguments, argument);
    list_add(&arguments, NULL);

    int output = create_file(OUTPUT_FILE);
    int complaint = create_file(COMPLAINT_FILE);
    struct subprocess subprocess = {
        .arguments = (char *const *)arguments.items,
        .streams = {STREAM_NULL, output, complaint},
        .prepare = tool->confined ? limit_and_confine_self : limit_self,
    };
    struct error *error = output < 0 || complaint < 0
                              ? error_new("cannot make a file for its output: %s", strerror(errno))
                              : subprocess_run(&subprocess, status);

    if (output >= 0)
        close(output);
    if (complaint >= 0)
        close(complaint);
    return error;
}

/* Its complaint without the warnings before it and the advice after it. */
static char *gist_of(char *complaint)
{
    OWNED(free) char *folder = getcwd(NULL, 0);
    OWNED(free) char *prefix = text_format("%s/" TREE "/", text_or(folder, ""));
    char *start = strstr(complaint, "Error: ");
    char *advice = strstr(complaint, "\nUse --debug");

    if (text_contains(complaint, "Host key verification failed"))
        return text_copy(
            "Host key verification failed: known_hosts lacks the key that the server shows");
    if (advice)
        *advice = '\0';
    return text_substitute(start ? start + strlen("Error: ") : complaint, prefix, "");
}

static struct error *failure_of(const char *name, int status)
{
    OWNED(buffer_done) struct buffer complaint = {0};

    error_free(file_read(COMPLAINT_FILE, &complaint));

    const char *words = buffer_text(&complaint);
    if (text_contains_one_of(words,
                             CHOICES("out of memory", "Out of memory", "cannot allocate memory")))
        return error_new("%s passes the limit of %zu MiB of memory", name, MEMORY_LIMIT / MIB);
    if ((WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ) ||
        text_contains_one_of(words, CHOICES("ile too large", "died of signal 25")))
        return error_new("%s passes the limit of %zu MiB for a file", name, DOWNLOAD_LIMIT / MIB);
    if (!*words)
        return error_new("%s failed, and gave no reason", name);

    OWNED(free) char *gist = gist_of(complaint.data);
    return error_new("%s: %s", name, gist);
}

struct error *tool_run(const struct tool *tool, struct buffer *output)
{
    const char *name = tool->arguments.items[0];
    OWNED(free) char *program = subprocess_find_program(name);
    int status = 0;

    if (!program)
        return error_new("this source needs %s, which is not on the PATH of evenkeel-render", name);
    TRY(error_wrap(run_to_files(tool, &status), "%s", name));
    if (!WIFEXITED(status) || WEXITSTATUS(status) != 0)
        return failure_of(name, status);
    return output ? file_read_up_to(OUTPUT_FILE, DOWNLOAD_LIMIT, output) : NULL;
}
