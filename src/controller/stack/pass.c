/* A pass: load, resolve, observe, decide, commit the ledger, execute, report. */
#include "evenkeel/controller/stack/stack.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/plan/planner.h"

/* The queue's own delays grow to many minutes, which is too long to leave drift after an outage. */
#define LONGEST_RETRY_MS (15 * SECOND_MS)

/* Any delay puts a Stack behind all those that are waiting. */
#define FIRST_ROUTINE_DELAY_MS 50

static void read_mail(struct stack *stack)
{
    OWNED(mail_done) struct mail mail = inbox_take(stack->services->inbox, stack->owner);

    stack->model.alerted_ms = mail.first_ms;
    focus_hear(&stack->focus, &mail);
    if (mail.news & NEWS_INPUT)
        stack->read_ms = 0;
    stack->store.needs_audit |= (mail.news & NEWS_STORAGE) != 0;
    LIST_FOREACH (struct check_report, report, &mail.check_reports) {
        polls_hear(&stack->model.polls, report->run, report->result, stack->model.now_ms);
        report->result.message = NULL;
    }
    MAP_FOREACH (key, &mail.drifted) {
        struct tracked *object = model_object(&stack->model, key->key);

        object->drift.suspected = object->applied.manifest_hash == 0;
    }
    MAP_FOREACH (slot, &mail.job_endings) {
        struct tracked *job = map_get(&stack->model.objects, slot->key);

        if (job) {
            shared_release(job->job.ending);
            job->job.ending = TAKE(slot->value);
        }
    }
}

static void renew_interval(struct stack *stack, const struct stack_spec *old)
{
    struct model *model = &stack->model;
    const struct stack_spec *spec = model->spec;
    bool all_are_due = !old || !spec_keeps_objects_alike(old, spec);

    if (!all_are_due && model->now_ms < stack->interval_ms + spec->interval_ms)
        return;

    if (all_are_due)
        preflight_reset(model); /* its refusal was about another account, or other settings */

    /* A round that outlasts its interval goes on, or the last objects would never have a turn. */
    if (all_are_due || !stack->verifying)
        model_verify_all(model);
    stack->interval_ms = model->now_ms;
    stack->store.needs_audit |= spec->has_finalizer;

    /* After a restart, all intervals would otherwise end together ever after. */
    if (!old && spec->has_finalizer)
        stack->interval_ms -= (int64_t)(hash_of_text(stack->owner) % (uint64_t)spec->interval_ms);
}

static void take_spec(struct stack *stack, const cJSON *document)
{
    struct model *model = &stack->model;
    struct stack_spec *old = model->spec;

    model->spec = spec_new(document);
    owned_remember(&stack->version, document);
    cJSON_Delete(stack->status);
    stack->status = cJSON_Duplicate(json_member(document, "status"), true);
    if (!old) {
        model->repairs = json_integer(stack->status, "drift.repairs", 0);
        model->last_repair = cJSON_Duplicate(json_get(stack->status, "drift.last"), true);
    }
    renew_interval(stack, old);
    spec_free(old);
}

/* `document` stays NULL if nothing calls for reading the Stack again. */
static struct error *read_stack(struct stack *stack, cJSON **document, bool *gone)
{
    const struct stack_spec *known = stack->model.spec;
    OWNED(free) char *path = stack_path(stack);

    if (known && !known->deleting && stack->model.now_ms < stack->read_ms)
        return NULL;

    OWNED(error_free)
    struct error *error = client_get(stack->services->client, path, DETAIL_FULL, document);
    if (error && !api_is_not_found(error))
        return TAKE(error);

    /* A new Stack of the same name inherits the stored state, but nothing from memory. */
    *gone = error || (known && !text_equal(known->uid, json_string(*document, "metadata.uid")));
    stack->replaced = *gone && !error;
    if (!*gone)
        take_spec(stack, *document);
    return NULL;
}

/* For state that cannot be read. That passes by itself only if the server is at fault. */
static struct error *give_up_on_state(struct stack *stack, struct error *error)
{
    const struct model *model = &stack->model;

    if (!error || api_is_transient(error))
        return error;
    if (model->spec->deleting && (model_orphans(model) || model->losing_namespace)) {
        error_free(error);
        return stack_finalize(stack);
    }
    error_free(stack_report_blocked(stack, REASON_STATE_UNREADABLE, error->message));
    return error;
}

static struct error *load_and_resolve(struct stack *stack, cJSON *document)
{
    struct model *model = &stack->model;
    struct client client = stack->services->client;

    if (!model->ledger) {
        model_reset_stopwatches(model);
        TRY(give_up_on_state(stack, store_load_ledger(&stack->store, client, model)));
    }
    if (!model->ledger)
        return NULL; /* it has been finalized */
    if (document && !model->spec->deleting)
        TRY(stack_resolve(stack, document));
    if (document)
        stack->read_ms = MIN(stack->interval_ms + model->spec->interval_ms,
                             stack->resolver.retry_ms != 0 ? stack->resolver.retry_ms : NEVER_MS);
    return give_up_on_state(stack, store_load_needed(client, model));
}

static void observe(struct stack *stack)
{
    int64_t outage_ms = MAX(transport_last_outage_ms(stack->services->client.transport),
                            transport_last_outage_ms(stack->cluster->transport));

    stack_observe(stack);
    stack_read_clocks(stack);
    if (outage_ms != stack->outage_ms)
        model_reset_stopwatches(&stack->model);
    stack->outage_ms = outage_ms;
}

/* What could not be stored did not happen: the next pass starts from the stored ledger. */
static struct error *commit(struct stack *stack)
{
    struct model *model = &stack->model;
    struct error *error = store_commit(&stack->store, stack->services->client, model);

    /* Deleting announces nothing, and a namespace that is being deleted accepts no Secret. */
    if (model->spec->deleting && api_is_refusal(error))
        error_replace(&error, NULL);
    if (!error)
        return NULL;

    ledger_free(TAKE(model->ledger));
    events_clear(&model->events);
    if (api_is_refusal(error) && model->desired) {
        /* Go on maintaining what there is, and try the new revision again later. */
        model->desired = NULL;
        obstacle_set(&model->unresolved, REASON_STATE_NOT_STORED, text_copy(error->message));
        stack->resolver.input = (struct digest){0};
        stack->read_ms = MIN(stack->read_ms, model->now_ms + model->spec->retry_delay_ms);
    } else if (api_is_refusal(error)) {
        error_free(stack_report_blocked(stack, REASON_STATE_NOT_STORED, error->message));
    }
    return error;
}

static struct error *audit_state(struct stack *stack)
{
    struct client client = stack->services->client;

    if (!stack->store.needs_audit || stack->model.spec->deleting)
        return NULL;
    TRY(error_wrap(store_audit(&stack->store, client, &stack->model), "cannot check the state"));
    return commit(stack);
}

static int64_t next_pass_ms(const struct stack *stack, const struct plan *plan)
{
    int64_t due_ms = MIN(plan->wake_ms, MIN(stack->read_ms, stack->rebind_ms));

    if (plan_is_busy(plan))
        return stack->model.now_ms;
    if (plan->steps.count > 0)
        due_ms = MIN(due_ms, stack->model.verify_ms);
    return stack->report_due_ms != 0 ? MIN(due_ms, stack->report_due_ms) : due_ms;
}

/* A cluster that cannot be asked says nothing about its objects, so nothing is decided. The Stack
 * is woken when that changes. */
static struct error *wait_for_cluster(struct stack *stack, const struct obstacle *obstacle)
{
    struct model *model = &stack->model;

    stack_stop_observing(stack); /* so that it lists anew, and trusts nothing from before */
    model_reset_stopwatches(model);
    stack->read_ms = 0;
    if (!obstacle->reason)
        return NULL; /* the first answer is on its way */
    if (!model->spec->deleting)
        return stack_report_cut_off(stack, obstacle);
    if (!model->ledger)
        TRY(give_up_on_state(stack,
                             store_load_ledger(&stack->store, stack->services->client, model)));
    if (!model->ledger)
        return NULL; /* it has been finalized */
    if (map_count(&model->ledger->inventory) == 0)
        return stack_finalize(stack);
    if (!model_orphans(model) && !model->losing_namespace)
        return stack_report_cut_off(stack, obstacle);
    events_add(&model->events, REASON_LEFT_BEHIND, "the objects are left as they are: %s",
               obstacle->message);
    return stack_finalize(stack);
}

static struct error *reach_cluster(struct stack *stack, bool has_news, bool *reached)
{
    struct obstacle obstacle = {0};

    if (has_news) {
        inbox_unfollow_sources(stack->services->inbox, stack->owner);
        TRY(stack_connect_to_target(stack));
    }
    *reached = stack_reach(stack, &obstacle) == REACH_UP;

    struct error *error = *reached ? NULL : wait_for_cluster(stack, &obstacle);
    free(obstacle.message);
    return error;
}

static struct error *run_pass(struct stack *stack, cJSON *document, int64_t *come_back_ms)
{
    struct model *model = &stack->model;
    OWNED(plan_done) struct plan plan = {0};
    bool reached = false;

    TRY(model->spec->deleting ? stack_read_deletion_context(stack) : stack_add_finalizer(stack));
    TRY(reach_cluster(stack, document != NULL, &reached));
    if (!reached)
        return NULL;
    TRY(load_and_resolve(stack, document));
    if (!model->spec->has_finalizer)
        return NULL;

    /* After a restart, every Stack gets back what is missing before any does routine work. */
    bool is_first = stack->sweep == 0;
    if (is_first)
        model->verify_ms = clock_steady_ms() + FIRST_ROUTINE_DELAY_MS;
    observe(stack);
    decide(model, &plan);
    if (model->spec->deleting && map_count(&model->ledger->inventory) == 0)
        return stack_finalize(stack);
    TRY(commit(stack));
    if (!plan_is_busy(&plan) && !is_first)
        TRY(audit_state(stack));
    stack_start_checks(stack, &plan);
    inbox_set_rolling_out(stack->services->inbox, stack->owner,
                          plan_is_busy(&plan) && !model_only_maintains(model));
    TRY(stack_execute(stack, &plan));
    TRY(stack_report(stack, &plan));
    *come_back_ms = MIN(next_pass_ms(stack, &plan), is_first ? model->verify_ms : NEVER_MS);
    stack->verifying = plan.steps.count > 0 && !plan_is_busy(&plan);
    stack_allow_focus(stack, &plan, *come_back_ms);
    return NULL;
}

static struct error *run_in_focus(struct stack *stack, const struct plan *plan,
                                  int64_t *come_back_ms)
{
    TRY(commit(stack));
    TRY(stack_execute(stack, plan));
    stack_send_events(stack);
    *come_back_ms = plan_is_busy(plan) ? stack->model.now_ms : stack->focus.until_ms;
    return NULL;
}

static struct error *run_in_full(struct stack *stack, int64_t *come_back_ms, bool *gone)
{
    OWNED(cJSON_Delete) cJSON *document = NULL;

    focus_end(&stack->focus);
    TRY(read_stack(stack, &document, gone));

    const struct stack_spec *spec = stack->model.spec;
    if (*gone || (spec->deleting && !spec->has_finalizer))
        return NULL;
    return run_pass(stack, document, come_back_ms);
}

struct error *stack_reconcile(struct stack *stack, int64_t *come_back_ms, bool *gone)
{
    OWNED(plan_done) struct plan plan = {0};

    stack_read_clocks(stack);
    read_mail(stack);
    stack_unpack_status(stack);

    struct error *error = stack_plan_in_focus(stack, &plan)
                              ? run_in_focus(stack, &plan, come_back_ms)
                              : run_in_full(stack, come_back_ms, gone);

    stack_pack_status(stack);
    if (stack->replaced)
        *come_back_ms = stack->model.now_ms;
    if (error) {
        focus_end(&stack->focus);
        *come_back_ms = clock_steady_ms() + LONGEST_RETRY_MS;
    }
    if (api_is_not_found(error))
        stack->read_ms = 0; /* it may be the Stack itself that is gone */
    return error;
}
