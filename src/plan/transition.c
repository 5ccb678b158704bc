/* Every change to the history: an attempt begins, completes, fails, or has been rolled back. */
#include "transition.h"

#include "evenkeel/base/text.h"
#include "evenkeel/plan/planner.h"
#include "gates.h"

#define JOB_RESULTS_KEPT 1000 /* beyond those of the completed revision */
#define ROLLBACK_STOPWATCH ACTION_LIMIT

static bool is_of(const struct history_entry *entry, const struct revision *revision)
{
    return entry && revision && text_equal(entry->digest.text, revision->digest.text);
}

bool transition_desires_newest(const struct model *model)
{
    return is_of(history_newest(&model->ledger->history), model->desired);
}

bool transition_has_arrived(const struct model *model)
{
    const struct history *history = &model->ledger->history;

    return is_of(history_completed(history), model->desired) &&
           !history_newest_is(history, HISTORY_PARTIAL);
}

static bool has_attempts_left(const struct model *model)
{
    return model->spec->max_attempts == 0 || model->ledger->failures < model->spec->max_attempts;
}

static bool awaits_retry(const struct model *model)
{
    const struct history *history = &model->ledger->history;

    return model->ledger->failed_ms != 0 &&
           (history_newest_is(history, HISTORY_PARTIAL) ||
            (transition_desires_newest(model) && !transition_has_arrived(model)));
}

bool transition_is_exhausted(const struct model *model)
{
    return awaits_retry(model) && transition_desires_newest(model) && !has_attempts_left(model);
}

int64_t transition_next_attempt_ms(const struct model *model)
{
    const struct ledger *ledger = model->ledger;

    if (!awaits_retry(model) || !has_attempts_left(model))
        return NEVER_MS;
    if (ledger->failures == 0)
        return ledger->failed_ms;
    return ledger->failed_ms + backoff_ms(model->spec->retry_delay_ms,
                                          (unsigned)ledger->failures - 1,
                                          MAX(LONGEST_RETRY_DELAY_MS, model->spec->retry_delay_ms));
}

static void set_sparing_fixes(struct ledger *ledger, bool sparing)
{
    ledger->dirty |= ledger->sparing_fixes != sparing;
    ledger->sparing_fixes = sparing;
}

/* Without the completed revision there is nothing to compare with or to return to. The Stack is
 * installed afresh, and nothing from before is ever pruned. */
static void start_afresh(struct model *model)
{
    struct ledger *ledger = model->ledger;

    events_add(&model->events, REASON_STATE_LOST,
               "the stored revision %s is lost: installing afresh, and pruning nothing",
               history_completed(&ledger->history)->version);
    history_done(&ledger->history);
    MAP_FOREACH (slot, &ledger->inventory)
        ledger_edit(ledger, slot->key)->spared = true;
    ledger->failed_ms = 0;
    ledger->dirty = true;
}

/* A revision that has to wait is stored, so that it can be compared with the cluster. A rendered
 * one always is: rendered again after a restart, it could have other passwords, and with them
 * another digest than the one that is being approved. */
static void keep_desired(struct model *model)
{
    const struct revision *desired = model->desired;

    if (!desired || map_has(&model->ledger->revisions, desired->digest.text) ||
        !(revision_is_rendered(desired) || model->spec->require_approval || model->spec->suspend ||
          model->preflight.refusal))
        return;
    ledger_drop_old_revisions(model->ledger, model->spec->pinned_digest);
    ledger_keep_revision(model->ledger, desired->digest.text);
}

void transition_note_requests(struct model *model)
{
    struct ledger *ledger = model->ledger;
    const struct stack_spec *spec = model->spec;

    if (model_waits_for_storage(model))
        return;

    /* The clock was ahead when the attempt failed, and has been corrected since. */
    if (ledger->failed_ms > model->wall_ms) {
        ledger->failed_ms = model->wall_ms;
        ledger->dirty = true;
    }
    if (spec->suspend) {
        set_sparing_fixes(ledger, true);
        keep_desired(model);
        return;
    }
    if (model->desired && history_completed(&ledger->history) && !model_completed(model))
        start_afresh(model);
    if (spec->reconcile_request && !text_equal(spec->reconcile_request, ledger->handled_request)) {
        text_replace(&ledger->handled_request, text_copy(spec->reconcile_request));
        ledger->failures = 0;
        ledger->dirty = true;
        preflight_reset(model);
    }
    if (model->desired && !text_equal(ledger->desired.text, model->desired->digest.text)) {
        /* A failed revision that is still in place is not retried because another is coming. */
        if (!history_newest_is(&ledger->history, HISTORY_PARTIAL) ||
            transition_desires_newest(model))
            ledger->failures = 0;
        ledger->desired = model->desired->digest;
        ledger->dirty = true;
    }
    keep_desired(model);
    if (model_is_resolving(model))
        return;
    if (!model->desired || transition_has_arrived(model) || model->preflight.refusal ||
        (transition_desires_newest(model) && awaits_retry(model)))
        set_sparing_fixes(ledger, false);
}

static void begin_attempt(struct model *model, const struct revision *revision)
{
    struct ledger *ledger = model->ledger;
    bool installing = history_mode(&ledger->history) == MODE_INITIALIZING;

    if (!is_of(history_newest(&ledger->history), revision))
        ledger->failures = 0;
    history_begin_attempt(&ledger->history, revision->version, revision->digest.text,
                          model->wall_ms);
    ledger->attempt++;
    ledger->failed_ms = 0;
    ledger_keep_revision(ledger, revision->digest.text);
    ledger_drop_old_revisions(ledger, model->spec->pinned_digest);

    preflight_reset(model);
    model_reset_stopwatches(model);
    causes_restart(&model->causes, model->now_ms);
    MAP_FOREACH (slot, &model->objects) {
        struct tracked *object = slot->value;

        retry_clear(&object->retry);

        /* No watch shows it, and what failed the last attempt may have been mended since. */
        object->lookup.needed |= ledger->failures > 0 && object->lookup.found;
    }
    events_add(&model->events, installing ? REASON_INSTALLING : REASON_UPDATING, "%s %s",
               installing ? "Installing" : "Updating to", revision->version);
}

static bool retry_is_due(struct planner *planner)
{
    const struct model *model = planner->model;
    int64_t due_ms = transition_next_attempt_ms(model);

    if (due_ms != NEVER_MS && due_ms > model->wall_ms)
        planner_wake_at(planner, model->now_ms + (due_ms - model->wall_ms));
    return due_ms <= model->wall_ms;
}

/* An attempt that is under way at the desired revision, or its rollback, has to end first. */
static bool desired_needs_attempt(const struct model *model)
{
    const struct history *history = &model->ledger->history;

    if (!model->desired || transition_has_arrived(model))
        return false;
    return !transition_desires_newest(model) ||
           (!history_newest_is(history, HISTORY_PARTIAL) && model->ledger->failed_ms != 0);
}

static bool is_open(struct planner *planner, struct closed_gate gate)
{
    planner_wake_at(planner, gate.opens_ms);
    free(gate.obstacle.message);
    return gate.obstacle.reason == REASON_NONE;
}

static bool desired_may_start(struct planner *planner)
{
    struct model *model = planner->model;

    if (!desired_needs_attempt(model) || !is_open(planner, gates_first_before_preflight(model))) {
        preflight_reset(model);
        return false;
    }
    if (gate_needs_preflight(model))
        preflight_advance(planner);
    else
        preflight_reset(model);
    return is_open(planner, gates_first_closed(model));
}

void transition_begin(struct planner *planner)
{
    struct model *model = planner->model;

    if (desired_may_start(planner))
        begin_attempt(model, model->desired);
    else if (planner->partial && !model_is_resolving(model) && !model_waits_for_storage(model) &&
             retry_is_due(planner))
        begin_attempt(model, planner->partial);
}

static void settle_job_results(struct ledger *ledger, const struct revision *completed)
{
    size_t limit = JOB_RESULTS_KEPT;

    LIST_FOREACH (struct item, item, &completed->items) {
        if (!kind_is(item->rules, KIND_RUN_ONCE) ||
            !ledger_job_succeeded(ledger, job_run_of(completed, item)))
            continue;
        ledger_note_job_success(ledger, job_run_of(completed, item), false);
        limit++;
    }
    MAP_FOREACH (slot, &ledger->job_results) {
        ((struct job_result *)slot->value)->tentative = false;
        if (map_count(&ledger->job_results) > limit)
            free(map_remove(&ledger->job_results, slot->key));
    }
}

static void complete(struct model *model, const struct revision *revision)
{
    struct ledger *ledger = model->ledger;
    struct history_entry *newest = history_newest(&ledger->history);

    newest->state = HISTORY_COMPLETED;
    newest->finished_ms = model->wall_ms;
    text_replace(&newest->message, NULL);
    ledger->failures = 0;
    ledger->failed_ms = 0;

    MAP_FOREACH (slot, &ledger->inventory) {
        struct inventory_entry *entry = slot->value;
        const struct item *item = revision_find(revision, slot->key);

        /* What an abandoned attempt adopted was never part of a completed revision. */
        entry->spared = !item && (entry->spared || (entry->fresh && entry->adopted));
        entry->fresh = false;
        entry->changed_by = NULL;
        entry->kept_from = NULL;
        if (item)
            entry->depth = revision->actions.at[item->action].depth;
    }
    settle_job_results(ledger, revision);
    ledger_keep_revision(ledger, revision->digest.text)->completed_in = ledger->attempt;
    ledger_drop_old_revisions(ledger, model->spec->pinned_digest);
    model_reset_stopwatches(model);
    events_add(&model->events, REASON_COMPLETED, "%s is complete", revision->version);
}

static void begin_rollback(struct model *model)
{
    struct ledger *ledger = model->ledger;

    history_newest(&ledger->history)->state = HISTORY_ROLLING_BACK;
    ledger->failed_ms = 0;
    ledger->dirty = true;
    set_sparing_fixes(ledger, false);
    MAP_FOREACH (slot, &ledger->job_results)
        if (((const struct job_result *)slot->value)->tentative)
            free(map_remove(&ledger->job_results, slot->key));
    MAP_FOREACH (slot, &ledger->inventory) {
        struct inventory_entry *entry = slot->value;

        entry->job_void |= entry->job_run != 0 && entry->changed_by;
    }
    model_reset_stopwatches(model);
    events_add(&model->events, REASON_ROLLING_BACK, "Rolling %s back to %s",
               history_newest(&ledger->history)->version, model_completed(model)->version);
}

static void fail_attempt(struct model *model, const char *message)
{
    struct ledger *ledger = model->ledger;
    struct history_entry *newest = history_newest(&ledger->history);

    text_replace(&newest->message, text_copy(message));
    ledger->failures++;
    ledger->failed_ms = model->wall_ms;
    ledger->dirty = true;
    events_add(&model->events, REASON_FAILED, "%s failed: %s", newest->version, message);
}

static bool conclude_attempt(struct planner *planner)
{
    struct model *model = planner->model;
    const struct action_result *trouble = plan_first_trouble(planner->plan, NULL);
    bool has_failed = model->ledger->failed_ms != 0;

    if (!planner->partial) {
        if (!planner->completed)
            return false;
        fail_attempt(model, "its stored revision is lost");
        begin_rollback(model);
    } else if (has_failed && planner->completed && model->spec->rollback) {
        begin_rollback(model);
    } else if (!trouble) {
        complete(model, planner->partial);
    } else if (trouble->failed && !has_failed) {
        fail_attempt(model, trouble->message);
    } else {
        return false;
    }
    return true;
}

static int64_t longest_timeout_ms(const struct revision *revision)
{
    int64_t longest_ms = 0;

    for (size_t i = 0; i < revision->actions.count; i++)
        longest_ms = MAX(longest_ms, revision->actions.at[i].timeout_ms);
    return longest_ms;
}

/* The timeout ends the wait for health, but the entry is not RolledBack while anything that the
 * update wrote is still in place. The delay before the next attempt runs from the timeout all the
 * same. */
static bool conclude_rollback(struct planner *planner)
{
    struct model *model = planner->model;
    struct ledger *ledger = model->ledger;
    struct history_entry *newest = history_newest(&ledger->history);
    bool healthy = !plan_first_trouble(planner->plan, NULL) && planner->plan->removals_left == 0;
    bool was_overdue = ledger->failed_ms != 0;
    bool is_overdue =
        was_overdue || planner_time(planner, model_stopwatch(model, ROLLBACK_STOPWATCH), true,
                                    longest_timeout_ms(planner->completed));

    if (model->spec->suspend || (!healthy && !is_overdue) ||
        (was_overdue && planner->plan->changes_left > 0))
        return false;
    if (!was_overdue)
        ledger->failed_ms = model->wall_ms;
    ledger->dirty = true;
    model_reset_stopwatches(model);
    if (planner->plan->changes_left > 0)
        return true;
    newest->state = HISTORY_ROLLED_BACK;
    newest->finished_ms = model->wall_ms;
    events_add(&model->events, REASON_ROLLED_BACK, "%s rolled back: %s", newest->version,
               text_or(newest->message, "it failed"));
    return true;
}

bool transition_conclude(struct planner *planner)
{
    const struct history *history = &planner->model->ledger->history;

    if (history_newest_is(history, HISTORY_ROLLING_BACK) && planner->completed)
        return conclude_rollback(planner);
    if (history_newest_is(history, HISTORY_PARTIAL) && !planner->model->spec->suspend)
        return conclude_attempt(planner);
    return false;
}
