/* What the outcome of a step teaches the model and the ledger. */
#include "lifecycle.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#define FIRST_INSPECTION_MS SECOND_MS
#define SLOWEST_INSPECTION_IN_UPDATE_MS (4 * SECOND_MS)
#define SLOWEST_INSPECTION_MS (30 * SECOND_MS)
#define WARNINGS_PER_REVISION 20
#define CONTESTED_AFTER_REPAIRS 5

static void record_inspection(struct model *model, struct tracked *object, struct outcome *outcome)
{
    bool updating = history_mode(&model->ledger->history) == MODE_UPDATING;

    if (!outcome->error) {
        text_replace(&object->inspection.trouble, TAKE(outcome->trouble));
        object->inspection.excused = outcome->excused;
        object->inspection.uid = object->live ? hash_of_text(object->live->uid) : 0;
        object->inspection.last_ms = model->now_ms;
    }
    object->inspection.due_ms =
        model->now_ms +
        backoff_ms(FIRST_INSPECTION_MS, object->inspection.count++,
                   updating ? SLOWEST_INSPECTION_IN_UPDATE_MS : SLOWEST_INSPECTION_MS);
}

static void record_objection(struct model *model, struct tracked *object, struct outcome *outcome)
{
    retry_note_success(&object->dry_run.retry, &model->causes);
    object->dry_run.round = model->preflight.round;
    object->lookup.needed = false;
    object->dry_run.would_replace = outcome->replaceable;
    error_replace(&object->dry_run.objection, outcome->replaceable ? NULL : TAKE(outcome->error));
}

static void record_failed_creation(struct tracked *object, const struct error *error)
{
    /* libcurl sends a request again when its connection dies, so even a conflict may be with our
     * own creation. Only a watch can say that nothing with our marks was there before. */
    object->creation.sent |= !api_is_conflict(error) || object->kind->watch_state == WATCH_SYNCED;
    object->lookup.absent = false;
}

/* What we have yet to apply was there before us, unless a creation lost its answer. */
static void record_look_up(struct model *model, struct tracked *object,
                           const struct observation *found)
{
    const struct inventory_entry *entry = ledger_find(model->ledger, object->key);

    object->lookup.needed = false;
    if (found && object->creation.announced && !(object->creation.sent && found->labelled) &&
        entry && !entry->adopted)
        ledger_edit(model->ledger, object->key)->adopted = true;
}

static void record_failure(struct model *model, const struct step *step, struct outcome *outcome)
{
    struct tracked *object = step->object;
    const struct error *error = outcome->error;
    const struct lifecycle *lifecycle = step->item ? lifecycle_for(step->item->rules) : NULL;
    bool passing = api_is_conflict(error) || api_is_unreachable(error);

    if (lifecycle && lifecycle->record_failure && lifecycle->record_failure(model, step, error))
        return;
    if (step->verb == VERB_APPLY && !object->live && !api_is_refusal(error) &&
        !api_is_not_found(error))
        record_failed_creation(object, error);
    object->lookup.needed |= api_is_conflict(error);

    if (step->purpose == PURPOSE_PREFLIGHT && !passing)
        record_objection(model, object, outcome);
    else if (outcome->replaceable && step->item && object->live)
        object->replacement =
            (struct replacement_state){step->item->hash, object->live->fingerprint};
    else if (step->verb != VERB_LOOK_UP || !step->item || object->lookup.needed || !object->live)
        retry_note_failure(
            step->purpose == PURPOSE_PREFLIGHT ? &object->dry_run.retry : &object->retry,
            &model->causes,
            (struct failure){
                object->key, step->item ? step->item->hash : 0, TAKE(outcome->error), model->now_ms,
                .is_of_delete = step->verb == VERB_DELETE || step->verb == VERB_DELETE_WITH});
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

    object->drift.repairs++;
    object->drift.repaired_ms = model->now_ms;

    struct event *event =
        events_add(&model->events, REASON_REPAIRED, "%s was %s%s%s, and has been repaired", label,
                   what, *writer ? " by " : "", writer);
    event->duration_ms =
        object->drift.noticed_ms == 0 ? 0 : model->now_ms - object->drift.noticed_ms;
    if (object->live && object->drift.repairs >= CONTESTED_AFTER_REPAIRS)
        events_add(&model->events, REASON_CONTESTED,
                   "%s keeps being changed back by %s, so its repairs slow down; drift.ignore "
                   "would leave the field to it",
                   label, text_or(writer, "another field manager"));
}

static void remember_sync(struct model *model, const struct step *step, uint64_t fingerprint)
{
    struct tracked *object = step->object;

    object->applied = (struct applied_state){step->item->hash, fingerprint, model->epoch,
                                             object->applied.changed_ms};
    object->replacement = (struct replacement_state){0};
    object->drift.noticed_ms = 0;
    object->drift.suspected = false;
}

static void record_apply(struct model *model, const struct step *step,
                         const struct outcome *outcome)
{
    struct tracked *object = step->object;
    const struct lifecycle *lifecycle = lifecycle_for(step->item->rules);
    bool is_repair = step->purpose == PURPOSE_REPAIR || step->purpose == PURPOSE_VERIFY ||
                     object->applied.manifest_hash == step->item->hash;

    if (outcome->changed && is_repair && lifecycle->is_maintained)
        record_repair(model, object);
    if (outcome->changed) {
        object->applied.changed_ms = model->now_ms;
        tracked_reset_inspection(object);
        object->inspection.due_ms =
            model->now_ms + (kind_is(step->item->rules, KIND_CLAIM) ? 0 : FIRST_INSPECTION_MS);
    }
    if (outcome->changed &&
        kind_is(step->item->rules, KIND_GATE | KIND_SCHEMA | KIND_ROLE | KIND_BINDING))
        model->unblocked_ms = model->now_ms;
    object->drift.differs = false;
    object->creation = (struct creation_state){0};
    remember_sync(model, step, outcome->seen->fingerprint);

    if (step->purpose == PURPOSE_RESTORE && ledger_find(model->ledger, object->key))
        ledger_edit(model->ledger, object->key)->changed_by = NULL;
    if (lifecycle->record_apply)
        lifecycle->record_apply(model, step, outcome);
}

static void record_report(struct model *model, const struct step *step,
                          const struct outcome *outcome)
{
    struct tracked *object = step->object;

    if (outcome->changed && !object->drift.differs) {
        OWNED(free) char *label = model_label(model, object->key);

        events_add(&model->events, REASON_DRIFTED, "%s differs from its manifest%s%s", label,
                   *object->live->writer ? ", changed by " : "", object->live->writer);
    }
    object->drift.differs = outcome->changed;
    remember_sync(model, step, object->live->fingerprint);
}

static void record_adoption(struct model *model, const struct step *step)
{
    const struct observation *before = step->object->live;
    OWNED(free) char *label = model_label(model, step->object->key);

    if (*before->owner || before->rival.tool != RIVAL_NONE)
        ledger_edit(model->ledger, step->object->key)->taken_in =
            ledger_intern(model->ledger, step->revision->digest.text);
    tracked_reset_applied(step->object);
    text_replace(&step->object->inspection.trouble,
                 NULL); /* it may still say whose the object was */
    events_add(&model->events, REASON_ADOPTED, "%s was adopted", label);
}

static void record_removal(struct model *model, const struct step *step,
                           const struct outcome *outcome)
{
    struct tracked *object = step->object;
    OWNED(free) char *label = model_label(model, object->key);

    tracked_reset_applied(object);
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
    retry_note_success(&object->retry, &model->causes);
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

/* Each text becomes one Event for a revision, however many objects and attempts bring it. */
static void record_warnings(struct model *model, const struct step *step,
                            const struct outcome *outcome)
{
    if (step->purpose != PURPOSE_ROLL_OUT || outcome->warnings.count == 0)
        return;
    if (!text_equal(model->warned_in.text, step->revision->digest.text))
        map_done(&model->warnings);
    model->warned_in = step->revision->digest;

    OWNED(free) char *label = model_label(model, step->object->key);
    LIST_FOREACH (char, warning, &outcome->warnings) {
        if (map_has(&model->warnings, warning) ||
            map_count(&model->warnings) == WARNINGS_PER_REVISION)
            continue;
        map_slot(&model->warnings, warning);
        events_add(&model->events, REASON_APPLY_WARNING, "%s: %s", label, warning);
    }
}

void record(struct model *model, const struct step *step, struct outcome *outcome)
{
    if (step->verb == VERB_LOOK_UP) {
        step->object->lookup.last_ms = model->now_ms;
        step->object->lookup.unanswered = api_is_transient(outcome->error);
        step->object->lookup.count++;
    }

    /* A server that is too busy for this Stack has said nothing against its update. */
    if (error_is(outcome->error, ERROR_THROTTLED))
        model_reset_stopwatches(model);
    record_warnings(model, step, outcome);
    check_marks(model, step, outcome);

    if (step->verb == VERB_INSPECT)
        record_inspection(model, step->object, outcome);
    else if (outcome->error)
        record_failure(model, step, outcome);
    else
        record_success(model, step, outcome);
}
