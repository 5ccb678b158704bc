/* The cluster that a Stack installs on. */
#include "evenkeel/controller/stack/stack.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

static struct error *join(struct stack *stack, struct cluster **cluster)
{
    const struct stack_spec *spec = stack->model.spec;
    struct source_reader reader = {stack->services->client, stack->services->inbox, spec};
    OWNED(buffer_done) struct buffer text = {0};

    TRY(source_read_secret(&reader, spec->kubeconfig_secret, spec->kubeconfig_key, &text));
    return error_wrap(clusters_join(stack->services->clusters, &text, stack->owner, cluster),
                      "Secret %s, key %s", spec->kubeconfig_secret, spec->kubeconfig_key);
}

struct error *stack_connect_to_target(struct stack *stack)
{
    struct cluster *cluster = NULL;

    if (!stack->model.spec->kubeconfig_secret) {
        stack->cluster = clusters_home(stack->services->clusters);
        return NULL;
    }

    struct error *error = join(stack, &cluster);
    if (api_is_transient(error))
        return error;
    error_replace(&stack->kubeconfig_error, error);

    /* Nothing that was seen with one credential is taken over to the next. */
    if (cluster != stack->cluster)
        stack_stop_observing(stack);
    cluster_leave(stack->cluster, stack->owner);
    stack->cluster = cluster;
    return NULL;
}

enum reach stack_reach(const struct stack *stack, struct obstacle *obstacle)
{
    OWNED(free) char *why = NULL;
    enum reach reach =
        stack->cluster ? transport_reach(stack->cluster->transport, &why) : REACH_DOWN;

    if (stack->kubeconfig_error)
        obstacle_set(obstacle, REASON_INVALID_KUBECONFIG,
                     text_copy(stack->kubeconfig_error->message));
    else if (reach == REACH_DOWN)
        obstacle_set(obstacle, REASON_CLUSTER_UNREACHABLE, TAKE(why));
    return reach;
}

struct client stack_account(const struct stack *stack)
{
    return (struct client){stack->cluster->transport, .user = stack->model.spec->user};
}

struct discovery *stack_discovery(const struct stack *stack)
{
    return stack->cluster->discovery;
}
