/* Loading the stored state, starting over when a restore has replaced it, and waiting for it while
 * a restore may be under way. */
#include "stages.h"

#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/state/blobs.h"

/* How long a first install waits, without a word, for all its watches to show whether its objects
 * exist already. */
#define LISTING_PATIENCE_MS (2 * SECOND_MS)

static bool has_been_restored(const struct stack *stack)
{
    return transport_restore_count(stack->services->client.transport) != stack->load.restores;
}

struct stage_result stage_check_for_restore(struct stack *stack, struct pass *pass)
{
    if (!has_been_restored(stack))
        return stage_done(NEVER_MS);
    if (stack->model.spec)
        events_add(&stack->model.events, REASON_STATE_RESTORED,
                   "the cluster has been restored from a backup, so the Stack starts again from "
                   "its stored state");
    pass->starts_over = true;
    return stage_waiting(REASON_NONE, NULL, NEVER_MS);
}

void stack_note_superseded(struct stack *stack)
{
    events_clear(&stack->model.events);
    events_add(&stack->model.events, REASON_STATE_RESTORED,
               "the ledger has been restored or replaced, so the Stack starts again from it");
    if (stack->store.has_gone_back && !has_been_restored(stack))
        transport_note_restore(stack->services->client.transport);
}

void stack_note_state_news(struct stack *stack, const struct mail *mail)
{
    struct store *store = &stack->store;
    bool may_be_lost = (mail->news & NEWS_STATE_LOST) != 0;

    /* The watch also shows our own writes, whose versions we know. */
    stack->load.needs_verifying |=
        mail->ledger_version > resource_version_number(store->ledger.version) ||
        (may_be_lost && !store_has_ledger(store));
    store->needs_audit |= may_be_lost;
    if ((mail->news & NEWS_STATE_WRITTEN) && store_look_again(store) && !stack->model.desired)
        stack_resolve_again(stack, false);
}

/* State that cannot be read stays so until someone mends it, unless the server is at fault. */
static struct stage_result give_up_on_state(struct stack *stack, struct error *error)
{
    const struct model *model = &stack->model;

    if (!error || api_is_transient(error) || api_is_conflict(error) ||
        !(model_orphans(model) || model->losing_namespace))
        return stage_blocked(REASON_STATE_UNREADABLE, error);
    error_free(error);
    return stack_finalize(stack);
}

void stack_stop_awaiting_state(struct stack *stack)
{
    if (stack->load.sign_of_past)
        stack->load.awaited_until_ms = stack->model.now_ms;
}

static void begin_awaiting_ledger(struct stack *stack, const char *sign_of_past)
{
    stack->load.sign_of_past = sign_of_past;
    stack->load.awaited_until_ms = stack->model.now_ms + timing_ms(TIMING_STATE_WAIT);
}

/* To install afresh would run its Jobs again, generate new passwords, and take the place of the
 * ledger that is on its way. */
static struct stage_result await_ledger(struct stack *stack)
{
    struct load_state *load = &stack->load;
    struct model *model = &stack->model;

    if (!load->sign_of_past || load->has_stopped_waiting || model->spec->deleting)
        return stage_done(NEVER_MS);

    OWNED(free) char *name = state_secret_name(model->spec, LEDGER_SUFFIX);
    if (model->now_ms < load->awaited_until_ms)
        return stage_waiting(
            REASON_AWAITING_STATE,
            text_format("%s, but the Secret %s is missing: waiting up to %s for it to be restored; "
                        "to install afresh now, set the annotation " ANNOTATION_RECONCILE
                        " to a new value",
                        load->sign_of_past, name, duration_text(timing_ms(TIMING_STATE_WAIT)).text),
            load->awaited_until_ms);
    load->has_stopped_waiting = true;
    events_add(&model->events, REASON_STATE_LOST,
               "the Secret %s has not been restored: installing afresh, and pruning nothing", name);
    return stage_done(NEVER_MS);
}

/* Backup tools restore the finalizer, and most leave out the status. */
static const char *sign_of_past_in_stack(const struct stack *stack)
{
    const struct stack_spec *spec = stack->model.spec;
    const cJSON *status = stack->report.status;
    enum reason reason = conditions_ready_reason(status);

    if (json_member(status, "history"))
        return "its status shows earlier revisions";
    if (spec->pinned_digest)
        return "it is pinned to an earlier revision";

    /* These may be our own reports of a pass that could not read the ledger. */
    bool says_nothing = !json_member(status, "conditions") || reason == REASON_STATE_UNREADABLE ||
                        reason == REASON_UNREACHABLE;
    if (reason == REASON_AWAITING_STATE || (spec->has_finalizer && says_nothing))
        return "it seems to come from a backup";
    return NULL;
}

struct stage_result stage_load_ledger(struct stack *stack, struct pass *pass)
{
    struct load_state *load = &stack->load;
    struct model *model = &stack->model;
    struct error *error = NULL;

    (void)pass;
    if (!model->ledger) {
        model_reset_stopwatches(model);
        error = store_load_ledger(&stack->store, stack->services->client, model);
    } else if (load->needs_verifying) {
        error = store_verify(&stack->store, stack->services->client, model->spec);
    }
    if (error)
        return give_up_on_state(stack, error);
    load->needs_verifying = false;
    if (store_has_ledger(&stack->store))
        return stage_done(NEVER_MS);

    if (!load->has_sought_ledger && sign_of_past_in_stack(stack))
        begin_awaiting_ledger(stack, sign_of_past_in_stack(stack));
    load->has_sought_ledger = true;
    return await_ledger(stack);
}

struct stage_result stage_load_revisions(struct stack *stack, struct pass *pass)
{
    (void)pass;
    return give_up_on_state(
        stack, store_load_needed(&stack->store, stack->services->client, &stack->model));
}

static bool may_yet_be_listed(const struct kind_view *kind)
{
    return kind->watch_state == WATCH_LISTING ||
           (kind->watch_state != WATCH_SYNCED && api_is_transient(kind->problem));
}

/* One kind that is listed, with no object of this Stack, is evidence enough that the Stack is new.
 * With none, it waits as long as it would for its state. */
static struct stage_result await_listing(struct stack *stack)
{
    const struct model *model = &stack->model;
    const struct kind_view *unlisted = NULL;
    bool is_any_listing = false;
    bool is_any_listed = false;

    MAP_FOREACH (slot, &model->objects) {
        const struct kind_view *kind = ((const struct tracked *)slot->value)->kind;

        is_any_listing |= kind->watch_state == WATCH_LISTING;
        is_any_listed |= kind->watch_state == WATCH_SYNCED;
        unlisted = may_yet_be_listed(kind) ? kind : unlisted;
    }
    if (stack->load.listing_since_ms == 0)
        stack->load.listing_since_ms = model->now_ms;

    int64_t quiet_until_ms = stack->load.listing_since_ms + LISTING_PATIENCE_MS;
    int64_t until_ms = stack->load.listing_since_ms + timing_ms(TIMING_STATE_WAIT);
    if (is_any_listing && model->now_ms < quiet_until_ms)
        return stage_waiting(REASON_NONE, NULL, quiet_until_ms);
    if (unlisted && !is_any_listed && model->now_ms < until_ms)
        return stage_waiting(
            REASON_UNOBSERVED,
            text_format("it is not known yet whether its objects exist already: %s",
                        unlisted->problem ? unlisted->problem->message : "the watch is starting"),
            until_ms);
    stack->load.has_stopped_waiting = true;
    return stage_done(NEVER_MS);
}

/* The watches show an object only if its annotation names this Stack. */
static struct stage_result look_for_past_in_objects(struct stack *stack)
{
    MAP_FOREACH (slot, &stack->model.objects) {
        const struct tracked *object = slot->value;

        if (object->live && !object->live->terminating) {
            begin_awaiting_ledger(stack, "objects of its own exist");
            return await_ledger(stack);
        }
    }
    return await_listing(stack);
}

struct stage_result stage_await_state(struct stack *stack, struct pass *pass)
{
    struct model *model = &stack->model;

    (void)pass;
    if (model->spec->deleting)
        return stage_done(NEVER_MS);
    if (!store_has_ledger(&stack->store) && !stack->load.has_stopped_waiting && model->desired)
        return look_for_past_in_objects(stack);

    int64_t until_ms = store_awaits_needed_ms(&stack->store, model);
    if (until_ms == 0)
        return stage_done(NEVER_MS);
    model_reset_stopwatches(model);
    return stage_waiting(REASON_AWAITING_STATE,
                         text_format("the Secrets of a revision that it needs are missing: waiting "
                                     "up to %s for them to be restored",
                                     duration_text(timing_ms(TIMING_STATE_WAIT)).text),
                         until_ms);
}
