#include "evenkeel/controller/stack/stack.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"

#include <string.h>

struct stack *stack_new(const struct services *services, const char *owner)
{
    struct stack *stack = xcalloc(1, sizeof *stack);

    stack->services = services;
    stack->owner = text_copy(owner);
    return stack;
}

void stack_free(struct stack *stack)
{
    if (!stack)
        return;
    stack_stop_observing(stack);
    cluster_leave(stack->cluster, stack->owner);
    error_free(stack->kubeconfig_error);
    stack_drop_unused_orders(stack);
    stack_drop_unused_orders(stack); /* those that the first call found in use */
    meter_forget(stack->model.spec);
    model_done(&stack->model);
    store_done(&stack->store);
    event_recorder_done(&stack->events);
    focus_end(&stack->focus);
    cJSON_Delete(stack->status);
    free(stack->status_text);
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

void stack_pack_status(struct stack *stack)
{
    OWNED(cJSON_Delete) cJSON *status = TAKE(stack->status);

    if (status)
        text_replace(&stack->status_text, json_print(status));
}

void stack_unpack_status(struct stack *stack)
{
    OWNED(free) char *text = TAKE(stack->status_text);

    if (text)
        error_free(json_parse(text, strlen(text), &stack->status));
}
