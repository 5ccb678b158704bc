/* The cluster that a Stack installs on. */
#include "stages.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

struct target stack_target(const struct stack *stack)
{
    const struct cluster *cluster = stack->target.cluster;

    return (struct target){{cluster->transport, .user = stack->model.spec->user},
                           cluster->discovery};
}

static struct error *join(struct stack *stack, struct cluster **cluster)
{
    const struct stack_spec *spec = stack->model.spec;
    struct source_reader reader = stack_source_reader(stack);
    OWNED(buffer_done) struct buffer text = {0};

    if (!spec->kubeconfig_secret) {
        *cluster = clusters_home(stack->services->clusters);
        return NULL;
    }
    TRY(source_read_secret(&reader, spec->kubeconfig_secret, spec->kubeconfig_key, &text));
    return error_wrap(clusters_join(stack->services->clusters, &text, stack->owner, cluster),
                      "Secret %s, key %s", spec->kubeconfig_secret, spec->kubeconfig_key);
}

struct stage_result stage_connect_to_target(struct stack *stack, struct pass *pass)
{
    struct target_state *target = &stack->target;
    struct cluster *cluster = NULL;

    if (!pass->document)
        return stage_done(NEVER_MS);

    /* The kubeconfig is the first of the inputs that this pass reads, and follows anew. */
    inbox_unfollow_sources(stack->services->inbox, stack->owner);

    struct error *error = join(stack, &cluster);
    if (api_is_transient(error) && (!target->cluster || stack->model.spec->deleting ||
                                    target->generation != stack->model.spec->generation))
        return stage_abort(error);
    if (api_is_transient(error)) {
        pass->input_error = error;
        return stage_done(NEVER_MS);
    }
    error_replace(&target->kubeconfig_error, error);

    /* Nothing that was seen with one credential is taken over to the next. */
    if (cluster != target->cluster) {
        stack_stop_observing(stack);
        target->restores = cluster ? transport_restore_count(cluster->transport) : 0;
    }
    cluster_leave(target->cluster, stack->owner);
    target->cluster = cluster;
    target->generation = stack->model.spec->generation;
    return stage_done(NEVER_MS);
}

/* Takes over `why`. A deletion does not wait for a cluster in which it has nothing to delete. */
static struct stage_result wait_for_cluster(struct stack *stack, enum reason reason, char *why)
{
    struct model *model = &stack->model;
    bool is_empty = map_count(&model->ledger->inventory) == 0;

    if (!model->spec->deleting || !(is_empty || model_orphans(model) || model->losing_namespace))
        return stage_waiting(reason, why, NEVER_MS);
    if (!is_empty)
        events_add(&model->events, REASON_LEFT_BEHIND, "the objects are left as they are: %s", why);
    free(why);
    return stack_finalize(stack);
}

static void forget_objects(struct stack *stack)
{
    stack_stop_observing(stack);
    model_reset_stopwatches(&stack->model);
}

/* A cluster that cannot be asked says nothing about its objects, so nothing is decided. The Stack
 * is woken when that changes. */
struct stage_result stage_reach_target(struct stack *stack, struct pass *pass)
{
    struct target_state *target = &stack->target;
    OWNED(free) char *why = NULL;
    enum reach reach =
        target->cluster ? transport_reach(target->cluster->transport, &why) : REACH_DOWN;

    if (reach == REACH_UP) {
        unsigned restores = transport_restore_count(target->cluster->transport);

        if (restores != target->restores)
            forget_objects(stack);
        target->restores = restores;
        return stage_done(NEVER_MS);
    }

    forget_objects(stack);
    stack_resolve_again(stack, false);
    if (pass->input_error)
        return stage_abort(TAKE(pass->input_error)); /* there may be a new kubeconfig */
    if (target->kubeconfig_error)
        return wait_for_cluster(stack, REASON_INVALID_KUBECONFIG,
                                text_copy(target->kubeconfig_error->message));
    if (reach == REACH_DOWN)
        return wait_for_cluster(stack, REASON_CLUSTER_UNREACHABLE, TAKE(why));
    return stage_waiting(REASON_NONE, NULL, NEVER_MS); /* its first answer is on its way */
}
