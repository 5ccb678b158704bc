#include "evenkeel/plan/model.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/key.h"

#define SMALLEST_CLOCK_JUMP_MS (2 * SECOND_MS)

static void free_revision(void *revision)
{
    revision_free(revision);
}

void model_done(struct model *model)
{
    spec_free(model->spec);
    ledger_free(model->ledger);
    map_clear(&model->revisions, free_revision);
    free(model->unresolved.message);
    map_clear(&model->objects, tracked_free);
    free(model->not_stored.message);
    causes_done(&model->causes);
    map_done(&model->warnings);
    free(model->stopwatches);
    free(model->preflight.refusal);
    polls_done(&model->polls);
    cJSON_Delete(model->last_repair);
    events_clear(&model->events);
    *model = (struct model){0};
}

const struct revision *model_keep_revision(struct model *model, struct revision *revision)
{
    struct revision *replaced = map_put(&model->revisions, revision->digest.text, revision);

    if (replaced && model->desired == replaced)
        model->desired = revision;
    revision_free(replaced);
    return revision;
}

void model_desire(struct model *model, const struct revision *revision)
{
    model->desired = revision;
    obstacle_set(&model->unresolved, REASON_NONE, NULL);
}

const struct revision *model_revision(const struct model *model, const char *digest)
{
    return digest ? map_get(&model->revisions, digest) : NULL;
}

const struct revision *model_completed(const struct model *model)
{
    const struct history_entry *entry = history_completed(&model->ledger->history);

    return entry ? model_revision(model, entry->digest.text) : NULL;
}

const struct revision *model_partial(const struct model *model)
{
    const struct history *history = &model->ledger->history;

    if (!history_newest_is(history, HISTORY_PARTIAL))
        return NULL;
    return model_revision(model, history->entries[0].digest.text);
}

void model_needed_revisions(const struct model *model, struct map *digests)
{
    const struct history *history = &model->ledger->history;

    if (history_completed(history))
        map_slot(digests, history_completed(history)->digest.text);
    if (history_newest_is(history, HISTORY_PARTIAL))
        map_slot(digests, history->entries[0].digest.text);
    MAP_FOREACH (slot, &model->ledger->inventory) {
        const struct inventory_entry *entry = slot->value;

        if (entry->kept_from)
            map_slot(digests, entry->kept_from);
        if (entry->changed_by && !map_has(digests, entry->changed_by) &&
            kind_is(kind_rules_for(slot->key), KIND_PROTECTED))
            map_slot(digests, entry->changed_by);
    }
}

bool model_is_resolving(const struct model *model)
{
    return !model->desired && (model->unresolved.reason == REASON_RESOLVING ||
                               model->unresolved.reason == REASON_AWAITING_STATE);
}

bool model_waits_for_storage(const struct model *model)
{
    return model->not_stored.reason != REASON_NONE && model->now_ms < model->store_again_ms;
}

void model_set_clocks(struct model *model, int64_t steady_ms, int64_t wall_ms)
{
    int64_t jump_ms = (wall_ms - model->wall_ms) - (steady_ms - model->now_ms);

    if (model->now_ms != 0 && llabs(jump_ms) >= SMALLEST_CLOCK_JUMP_MS) {
        model->preflight.ended_wall_ms += jump_ms;
        if (model->ledger && model->ledger->failed_ms != 0) {
            model->ledger->failed_ms += jump_ms;
            model->ledger->dirty = true;
        }
    }
    model->now_ms = steady_ms;
    model->wall_ms = wall_ms;
}

bool model_only_maintains(const struct model *model)
{
    return history_mode(&model->ledger->history) == MODE_RECONCILING && model_completed(model) &&
           !model->spec->suspend && !model->spec->deleting;
}

bool model_orphans(const struct model *model)
{
    return model->spec->deleting &&
           (model->uninstalling || model->spec->deletion_policy == DELETION_ORPHAN);
}

struct tracked *model_object(struct model *model, const char *key)
{
    struct map_slot *slot = map_slot(&model->objects, key);

    if (!slot->value) {
        struct tracked *object = xcalloc(1, sizeof *object);

        object->key = slot->key;
        slot->value = object;
    }
    return slot->value;
}

void model_verify_all(struct model *model)
{
    model->epoch++;
    causes_done(&model->causes);
    model->unblocked_ms = model->now_ms;
}

struct stopwatch *model_stopwatch(struct model *model, size_t index)
{
    if (!model->stopwatches)
        model->stopwatches = xcalloc(ACTION_LIMIT + 1, sizeof *model->stopwatches);
    return &model->stopwatches[index];
}

void model_reset_stopwatches(struct model *model)
{
    free(TAKE(model->stopwatches));
}

char *model_label(const struct model *model, const char *key)
{
    return key_label(key, model->spec->target_namespace);
}

void obstacle_set(struct obstacle *obstacle, enum reason reason, char *message)
{
    obstacle->reason = reason;
    text_replace(&obstacle->message, message);
}
