/* A short cut for repairs. A full pass walks every object, which in a large Stack takes longer than
 * the repair itself. So while a Stack is at rest, a pass looks only at the objects that the watches
 * have named, and leaves the status to one full pass a little later. */
#include "stages.h"

/* Repairs come in runs, and a full pass between two would hold up the second. */
#define FULL_PASS_DELAY_MS 250

void stack_add_to_focus(struct stack *stack, const struct mail *mail)
{
    struct focus_state *focus = &stack->focus;

    if (mail->needs_full_pass)
        focus->until_ms = 0;
    MAP_FOREACH (key, &mail->changed)
        map_slot(&focus->keys, key->key);
}

void stack_end_focus(struct stack *stack)
{
    map_done(&stack->focus.keys);
    stack->focus = (struct focus_state){0};
}

void stack_allow_focus(struct stack *stack, const struct plan *plan, int64_t until_ms)
{
    if (!plan_is_busy(plan) && !plan->listing && model_only_maintains(&stack->model))
        stack->focus.until_ms = until_ms;
}

bool stack_plan_in_focus(struct stack *stack, struct pass *pass)
{
    struct focus_state *focus = &stack->focus;
    struct plan *plan = &pass->plan;
    struct model *model = &stack->model;

    if (model->now_ms >= focus->until_ms || map_count(&focus->keys) > FOCUS_LIMIT)
        return false;
    MAP_FOREACH (key, &focus->keys)
        if (!stack_observe_again(stack, key->key))
            return false;
    decide_for(model, &focus->keys, plan);
    focus->has_worked |= plan_is_busy(plan);
    focus->until_ms = MIN(focus->until_ms, MIN(plan->wake_ms, model->now_ms + FULL_PASS_DELAY_MS));
    return focus->has_worked;
}
