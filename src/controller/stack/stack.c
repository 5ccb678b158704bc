#include "stages.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"

#include <string.h>

struct stack *stack_new(const struct services *services, const char *owner)
{
    struct stack *stack = xcalloc(1, sizeof *stack);

    stack->services = services;
    stack->owner = text_copy(owner);
    stack->load.restores = transport_restore_count(services->client.transport);
    resolver_init(&stack->sources.resolver, services->tasks, stack->owner);
    return stack;
}

void stack_free(struct stack *stack)
{
    if (!stack)
        return;
    stack_stop_observing(stack);
    stack_end_focus(stack);
    cluster_leave(stack->target.cluster, stack->owner);
    error_free(stack->target.kubeconfig_error);
    resolver_done(&stack->sources.resolver);
    stack_metrics_remove(stack->model.spec);
    model_done(&stack->model);
    store_done(&stack->store);
    event_recorder_done(&stack->report.events);
    cJSON_Delete(stack->report.status);
    free(stack->report.status_text);
    cJSON_Delete(stack->version);
    free(stack->owner);
    free(stack);
}

struct event_subject stack_subject(const struct stack *stack)
{
    const struct stack_spec *spec = stack->model.spec;

    return (struct event_subject){&resource_stacks, spec->namespace, spec->name, spec->uid};
}

char *stack_path(const struct stack *stack)
{
    size_t length = strcspn(stack->owner, "/");
    OWNED(free) char *namespace = text_copy_n(stack->owner, length);

    return resource_path(&resource_stacks, namespace, stack->owner + length + 1);
}

void stack_read_clocks(struct stack *stack)
{
    model_set_clocks(&stack->model, clock_steady_ms(), clock_wall_ms());
}
