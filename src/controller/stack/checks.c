/* Starts the checks that a plan asks for. Their results come back by mail. */
#include "evenkeel/controller/stack/stack.h"

#include "evenkeel/apply/probe.h"
#include "evenkeel/base/text.h"

struct errand {
    const struct services *services;
    struct cluster *cluster;
    char *owner;
    char *user;
    cJSON *check;
    uint64_t run;
};

static void run_errand(void *context)
{
    OWNED(free) struct errand *errand = context;
    const struct services *services = errand->services;
    struct client account = {errand->cluster->transport, .user = errand->user};

    inbox_post_check_result(services->inbox, errand->owner, errand->run, (struct check_result){0});
    inbox_post_check_result(services->inbox, errand->owner, errand->run,
                            probe_run(account, errand->cluster->discovery, errand->check));
    cluster_leave(errand->cluster, errand->owner);
    free(errand->owner);
    free(errand->user);
    cJSON_Delete(errand->check);
}

void stack_start_checks(struct stack *stack, const struct plan *plan)
{
    struct model *model = &stack->model;

    LIST_FOREACH (struct check_run, run, &plan->checks) {
        struct errand *errand = xmalloc(sizeof *errand);

        *errand = (struct errand){
            .services = stack->services,
            .cluster = stack->cluster,
            .owner = text_copy(stack->owner),
            .user = text_copy(model->spec->user),
            .check = cJSON_Duplicate(run->check, true),
            .run = polls_start(&model->polls, run->poll, model->epoch),
        };
        cluster_join_again(stack->cluster, stack->owner);
        pool_submit(json_member(run->check, "exec") ? stack->services->exec_checks
                                                    : stack->services->object_checks,
                    run_errand, errand);
    }
}
