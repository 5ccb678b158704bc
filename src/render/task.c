/* One task, in the process that child_run() has started for it. */
#include "evenkeel/render/render.h"

#include "evenkeel/base/text.h"
#include "evenkeel/render/fetch.h"
#include "tool.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define MESSAGE_LIMIT 800

static void limit_self(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    umask(077);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
#ifndef __SANITIZE_ADDRESS__ /* whose shadow memory counts as data */
    setrlimit(RLIMIT_DATA, &(struct rlimit){MEMORY_LIMIT, MEMORY_LIMIT});
#endif
}

struct error *job_run(void)
{
    OWNED(task_message_release) struct task_message *task = task_message_on(STDIN_FILENO);
    OWNED(task_message_release) struct task_message *result = task_message_on(STDOUT_FILENO);
    OWNED(cJSON_Delete) cJSON *head = cJSON_CreateObject();

    limit_self();
    TRY(error_wrap(task_message_open(task), "the job on standard input"));

    bool is_fetch = json_member(task->head, "fetch") != NULL;
    OWNED(error_free)
    struct error *failure =
        is_fetch ? fetch_run(task, result, head) : render_run(task, result, head);
    if (failure) {
        OWNED(free) char *line = text_one_line(failure->message, MESSAGE_LIMIT);

        cJSON_AddStringToObject(head, "error", line);
        json_set(head, "refused", cJSON_CreateBool(!is_fetch));
        TRY(task_message_clear(result));
    }
    return task_message_seal(result, TAKE(head));
}
