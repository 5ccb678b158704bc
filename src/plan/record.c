/* What the outcome of a step teaches the model and the ledger. */
#include "evenkeel/plan/planner.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#define FIRST_INSPECTION_MS SECOND_MS
#define SLOWEST_INSPECTION_IN_UPDATE_MS (4 * SECOND_MS)
#define SLOWEST_INSPECTION_MS (30 * SECOND_MS)
#define CONTESTED_AFTER_REPAIRS 5

static bool is_job(const struct step *step)
{
    return step->item && kind_is(step->item->rules, KIND_RUN_ONCE);
}

static void record_inspection(struct model *model, struct tracked *object, struct outcome *outcome)
{
    bool updating = history_mode(&model->ledger->history) == MODE_UPDATING;

    if (!outcome->error) {
        text_replace(&object->trouble, TAKE(outcome->trouble));
        object->excused = outcome->excused;
    }
    object->inspect_ms = model->now_ms + backoff_ms(FIRST_INSPECTION_MS, object->inspections++,
                                                    updating ? SLOWEST_INSPECTION_IN_UPDATE_MS
                                                             : SLOWEST_INSPECTION_MS);
}

static void record_objection(struct model *model, struct tracked *object, struct outcome *outcome)
{
    object->tried_round = model->preflight.round;
    object->needs_look_up = false;
    object->would_be_replaced = outcome->replaceable;
    error_replace(&object->objection, outcome->replaceable ? NULL : TAKE(outcome->error));
}

static void record_failed_creation(struct model *model, const struct step *step,
                                   const struct error *error)
{
    struct tracked *object = step->object;

    /* The run that was announced did not start, so a Job that is there is not it. */
    if (api_is_conflict(error) && is_job(step) && !object->creation_sent)
        ledger_edit(model->ledger, object->key)->job_run = 0;

    /* libcurl sends a request again when its connection dies, so even a conflict may be with our
     * own creation. Only a watch can say that nothing with our marks was there before. */
    object->creation_sent |= !api_is_conflict(error) || object->kind->watch_state == WATCH_SYNCED;
    object->absent = false;
}

/* What we have yet to apply was there before us, unless a creation lost its answer. */
static void record_look_up(struct model *model, struct tracked *object,
                           const struct observation *found)
{
    object->needs_look_up = false;
    if (found && object->newly_entered && !(object->creation_sent && found->labelled) &&
        ledger_find(model->ledger, object->key))
        ledger_edit(model->ledger, object->key)->adopted = true;
}

static void record_failure(struct model *model, const struct step *step, struct outcome *outcome)
{
    struct tracked *object = step->object;
    const struct error *error = outcome->error;
    bool passing = api_is_conflict(error) || api_is_unreachable(error);
    bool creating = step->verb == VERB_APPLY && !object->live;

    if (creating && !api_is_refusal(error) && !api_is_not_found(error))
        record_failed_creation(model, step, error);
    object->needs_look_up |= api_is_conflict(error);

    if (step->purpose == PURPOSE_PREFLIGHT && !passing)
        record_objection(model, object, outcome);
    else if (is_job(step) && step->verb == VERB_APPLY && object->live && api_is_immutable(error))
        ledger_edit(model->ledger, object->key)->job_run = JOB_RUN_OTHER;
    else if (outcome->replaceable)
        object->replace_for = step->item->hash;
    else if (step->verb != VERB_LOOK_UP || !step->item || object->needs_look_up || !object->live)
        tracked_note_failure(object, TAKE(outcome->error), step->item ? step->item->hash : 0,
                             model->now_ms);
}

static void record_repair(struct model *model, struct tracked *object)
{
    OWNED(free) char *label = model_label(model, object->key);
    const char *what = object->live ? "changed" : "deleted";
    const char *writer = object->live ? object->live->writer : "";
    cJSON *last = cJSON_CreateObject();

    json_set_string(last, "object", label);
    json_set_string(last, "what", what);
    json_set_string(last, "manager", writer);
    json_set_string(last, "time", timestamp_of(model->wall_ms).text);
    cJSON_Delete(model->last_repair);
    model->last_repair = last;
    model->repairs++;

    object->repair_streak++;
    object->repaired_ms = model->now_ms;

    struct event *event =
        events_add(&model->events, REASON_REPAIRED, "%s was %s%s%s, and has been repaired", label,
                   what, *writer ? " by " : "", writer);
    event->duration_ms = object->drifted_ms == 0 ? 0 : model->now_ms - object->drifted_ms;
    if (object->live && object->repair_streak >= CONTESTED_AFTER_REPAIRS)
        events_add(&model->events, REASON_CONTESTED,
                   "%s keeps being changed back by %s, so its repairs slow down; drift.ignore "
                   "would leave the field to it",
                   label, text_or(writer, "another field manager"));
}

static void record_in_ledger(struct model *model, const struct step *step)
{
    struct ledger *ledger = model->ledger;
    const char *key = step->object->key;
    const struct inventory_entry *entry = ledger_find(ledger, key);

    if (!entry)
        return;
    if (step->purpose == PURPOSE_RESTORE)
        ledger_edit(ledger, key)->changed_by = NULL;
    if (kind_is(step->item->rules, KIND_PROTECTED) && entry->kept_from != entry->changed_by)
        ledger_edit(ledger, key)->kept_from = entry->changed_by;
    if (is_job(step) && entry->job_run == 0)
        ledger_edit(ledger, key)->job_run = job_run_of(step->revision, step->item);
}

static void remember_sync(struct model *model, const struct step *step, uint64_t fingerprint)
{
    struct tracked *object = step->object;

    object->applied_hash = step->item->hash;
    object->fingerprint = fingerprint;
    object->verified_epoch = model->epoch;
    object->drifted_ms = 0;
    object->doubted = false;
    object->replace_for = 0;
}

static void record_apply(struct model *model, const struct step *step,
                         const struct outcome *outcome)
{
    struct tracked *object = step->object;
    bool is_repair = step->purpose == PURPOSE_REPAIR || step->purpose == PURPOSE_VERIFY ||
                     object->applied_hash == step->item->hash;

    if (outcome->changed && is_repair && !is_job(step))
        record_repair(model, object);
    if (outcome->changed) {
        object->changed_ms = model->now_ms;
        object->inspections = 0;
        object->inspect_ms =
            model->now_ms + (kind_is(step->item->rules, KIND_CLAIM) ? 0 : FIRST_INSPECTION_MS);
        text_replace(&object->trouble, NULL);
    }
    if (outcome->changed &&
        kind_is(step->item->rules, KIND_GATE | KIND_SCHEMA | KIND_ROLE | KIND_BINDING))
        model->unblocked_ms = model->now_ms;
    if (is_job(step))
        object->job_uid = hash_of_text(outcome->seen->uid);
    object->differs = false;
    object->creation_sent = false;
    object->newly_entered = false;
    remember_sync(model, step, outcome->seen->fingerprint);
    record_in_ledger(model, step);
}

static void record_report(struct model *model, const struct step *step,
                          const struct outcome *outcome)
{
    struct tracked *object = step->object;

    if (outcome->changed && !object->differs) {
        OWNED(free) char *label = model_label(model, object->key);

        events_add(&model->events, REASON_DRIFTED, "%s differs from its manifest%s%s", label,
                   *object->live->writer ? ", changed by " : "", object->live->writer);
    }
    object->differs = outcome->changed;
    remember_sync(model, step, object->live->fingerprint);
}

static void record_adoption(struct model *model, const struct step *step)
{
    const struct observation *before = step->object->live;
    OWNED(free) char *label = model_label(model, step->object->key);

    if (*before->owner || *before->rival)
        ledger_edit(model->ledger, step->object->key)->taken_in =
            ledger_intern(model->ledger, step->revision->digest.text);
    step->object->applied_hash = 0;
    text_replace(&step->object->trouble, NULL); /* it may still say whose the object was */
    events_add(&model->events, REASON_ADOPTED, "%s was adopted", label);
}

static void record_removal(struct model *model, const struct step *step,
                           const struct outcome *outcome)
{
    struct tracked *object = step->object;
    OWNED(free) char *label = model_label(model, object->key);

    object->applied_hash = 0;
    object->replace_for = 0;
    if (step->verb == VERB_RELEASE)
        events_add(&model->events, REASON_RELEASED, "%s is kept, and is no longer managed", label);
    else if (step->purpose != PURPOSE_REMOVE)
        events_add(&model->events, REASON_REPLACING, "%s is deleted, to be created anew", label);
    else if (!model->spec->deleting)
        events_add(&model->events, REASON_PRUNED, "%s is deleted", label);
    if (step->purpose == PURPOSE_REMOVE && (outcome->gone || step->verb != VERB_DELETE))
        ledger_forget(model->ledger, object->key);
}

static void record_success(struct model *model, const struct step *step, struct outcome *outcome)
{
    struct tracked *object = step->object;

    if (outcome->gone)
        tracked_saw_gone(object);
    else if (step->verb != VERB_DRY_RUN)
        tracked_saw(object, outcome->seen, model->spec->owner);

    if (step->verb == VERB_LOOK_UP) {
        record_look_up(model, object, outcome->gone ? NULL : outcome->seen);
        return;
    }
    if (step->purpose == PURPOSE_PREFLIGHT) {
        record_objection(model, object, outcome);
        return;
    }
    tracked_clear_retry(object);
    if (step->verb == VERB_APPLY)
        record_apply(model, step, outcome);
    else if (step->verb == VERB_DRY_RUN)
        record_report(model, step, outcome);
    else if (step->verb == VERB_ADOPT)
        record_adoption(model, step);
    else if (step->verb != VERB_MARK)
        record_removal(model, step, outcome);
}

/* Otherwise we would write them again and again, and each time without an error. */
static void check_marks(const struct model *model, const struct step *step, struct outcome *outcome)
{
    const struct observation *seen = outcome->seen;

    if (seen && (step->verb == VERB_MARK || step->verb == VERB_ADOPT) &&
        !(seen->labelled && text_equal(seen->owner, model->spec->owner)))
        outcome->error = error_of_kind(ERROR_REFUSED, "an admission webhook or policy removes "
                                                      "evenkeel's label or annotation");
}

void record(struct model *model, const struct step *step, struct outcome *outcome)
{
    if (step->verb == VERB_LOOK_UP) {
        step->object->looked_up_ms = model->now_ms;
        step->object->look_ups++;
    }
    if (api_is_unreachable(outcome->error))
        model_reset_stopwatches(model);
    check_marks(model, step, outcome);

    if (step->verb == VERB_INSPECT)
        record_inspection(model, step->object, outcome);
    else if (outcome->error)
        record_failure(model, step, outcome);
    else
        record_success(model, step, outcome);
}
