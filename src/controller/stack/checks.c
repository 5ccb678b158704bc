/* Starts the checks that a plan asks for. Their results come back by mail. */
#include "stages.h"

#include "evenkeel/apply/probe.h"
#include "evenkeel/base/text.h"

struct check_task {
    const struct services *services;
    struct cluster *cluster;
    char *owner;
    char *user;
    cJSON *check;
    uint64_t run;
};

static void run_task(void *context)
{
    OWNED(free) struct check_task *task = context;
    const struct services *services = task->services;
    struct client account = {task->cluster->transport, .user = task->user};

    inbox_post_check_result(services->inbox, task->owner, task->run, (struct check_result){0});
    inbox_post_check_result(services->inbox, task->owner, task->run,
                            probe_run(account, task->cluster->discovery, task->check));
    cluster_leave(task->cluster, task->owner);
    free(task->owner);
    free(task->user);
    cJSON_Delete(task->check);
}

struct stage_result stage_start_checks(struct stack *stack, struct pass *pass)
{
    struct model *model = &stack->model;

    LIST_FOREACH (struct check_run, run, &pass->plan.checks) {
        struct check_task *task = xmalloc(sizeof *task);

        *task = (struct check_task){
            .services = stack->services,
            .cluster = stack->target.cluster,
            .owner = text_copy(stack->owner),
            .user = text_copy(model->spec->user),
            .check = cJSON_Duplicate(run->check, true),
            .run = polls_start(&model->polls, run->poll, model->epoch),
        };
        cluster_join_again(stack->target.cluster, stack->owner);
        pool_submit(json_member(run->check, "exec") ? stack->services->exec_checks
                                                    : stack->services->object_checks,
                    run_task, task);
    }
    return stage_done(NEVER_MS);
}
