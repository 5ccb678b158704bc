/* Reading the Stack, and counting its intervals. */
#include "stages.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/plan/planner.h"

void stack_note_changed(struct stack *stack)
{
    stack->input.is_current = false;
    stack_resolve_again(stack, true);
}

static void renew_interval(struct stack *stack, const struct stack_spec *old)
{
    struct model *model = &stack->model;
    const struct stack_spec *spec = model->spec;
    int64_t *began_ms = &stack->input.interval_began_ms;
    bool all_are_due = !old || !spec_keeps_objects_alike(old, spec);

    if (!all_are_due && model->now_ms < *began_ms + spec->interval_ms)
        return;

    if (all_are_due)
        preflight_reset(model); /* its refusal was about another account, or other settings */

    /* A round that outlasts its interval goes on, or the last objects would never have a turn. */
    if (all_are_due || !stack->decide.is_verifying)
        model_verify_all(model);
    *began_ms = model->now_ms;
    stack->store.needs_audit |= spec->has_finalizer;

    /* After a restart, all intervals would otherwise end together ever after. */
    if (!old && spec->has_finalizer)
        *began_ms -= (int64_t)(hash_of_text(stack->owner) % (uint64_t)spec->interval_ms);
}

static void take_spec(struct stack *stack, const cJSON *document)
{
    struct model *model = &stack->model;
    struct stack_spec *old = model->spec;
    const cJSON *status = json_member(document, "status");

    model->spec = spec_new(document);
    stack->input.is_current = true;
    owned_remember(&stack->version, document);
    stack_note_status(stack, status);
    renew_interval(stack, old);
    if (!old) {
        model->repairs = json_integer(status, "drift.repairs", 0);
        model->last_repair = cJSON_Duplicate(json_get(status, "drift.last"), true);
        return;
    }

    bool has_new_request = !text_equal(old->reconcile_request, model->spec->reconcile_request);
    if (has_new_request)
        stack_stop_awaiting_state(stack);
    if (has_new_request || old->generation != model->spec->generation) {
        stack_store_again(stack);
        stack_resolve_again(stack, true);
    }
    spec_free(old);
}

struct stage_result stage_read_stack(struct stack *stack, struct pass *pass)
{
    const struct stack_spec *known = stack->model.spec;
    bool is_needed = !stack->input.is_current || known->deleting;

    if (!is_needed && !stack_is_due_to_resolve(stack))
        return stage_done(NEVER_MS);

    OWNED(free) char *path = stack_path(stack);
    OWNED(error_free)
    struct error *error = client_get(stack->services->client, path, DETAIL_FULL, &pass->document);

    /* The spec in memory is as good as ever. Only resolving needs the whole document. */
    if (error && !api_is_not_found(error) && !is_needed) {
        pass->input_error = error_wrap(TAKE(error), "cannot read the Stack");
        return stage_done(NEVER_MS);
    }
    if (error && !api_is_not_found(error))
        return stage_abort(error_wrap(TAKE(error), "cannot read the Stack"));

    /* A new Stack of the same name inherits the stored state, but nothing from memory. */
    pass->is_gone = error != NULL;
    pass->starts_over =
        !error && known && !text_equal(known->uid, json_string(pass->document, "metadata.uid"));
    if (pass->is_gone || pass->starts_over)
        return stage_waiting(REASON_NONE, NULL, NEVER_MS);

    take_spec(stack, pass->document);
    if (stack->model.spec->deleting && !stack->model.spec->has_finalizer)
        return stage_waiting(REASON_NONE, NULL, NEVER_MS); /* for other finalizers */
    return stage_done(NEVER_MS);
}

struct error *stack_confirm_spec(struct stack *stack, bool *is_confirmed)
{
    const struct stack_spec *spec = stack->model.spec;
    OWNED(free) char *path = stack_path(stack);
    OWNED(cJSON_Delete) cJSON *latest = NULL;
    bool is_uninstalling = false;

    TRY(error_wrap(client_get(stack->services->client, path, DETAIL_METADATA, &latest),
                   "cannot read the Stack"));

    bool is_deleting = json_string(latest, "metadata.deletionTimestamp") != NULL;
    if (is_deleting)
        TRY(owned_is_going(stack->services->client, &resource_definitions, STACK_DEFINITION,
                           &is_uninstalling));
    *is_confirmed = text_equal(json_string(latest, "metadata.uid"), spec->uid) &&
                    json_integer(latest, "metadata.generation", -1) == spec->generation &&
                    is_deleting == spec->deleting && is_uninstalling == stack->model.uninstalling;
    if (!*is_confirmed)
        stack_note_changed(stack);
    return NULL;
}
