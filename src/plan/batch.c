/* Which of the planned steps go into this pass's batch, and what the ledger says of them. */
#include "lifecycle.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#include <inttypes.h>

/* A batch holds its Stack, and its manifests are trees in memory. */
#define BATCH_STEPS 256
#define BATCH_BYTES MIB

/* How many of the objects that have failed for one cause are tried again at a time. */
#define TRIES_PER_CAUSE 4

#define URGENT_TRIES 3
#define VERIFY_PAUSE_MS 50

static bool only_reads(const struct step *step)
{
    return step->verb == VERB_LOOK_UP || step->verb == VERB_INSPECT || step->verb == VERB_DRY_RUN;
}

/* Says in the ledger all that the step may come to do. */
static void announce(struct model *model, const struct step *step)
{
    struct ledger *ledger = model->ledger;
    const struct inventory_entry *known = ledger_find(ledger, step->object->key);
    struct inventory_entry entry = known ? *known : (struct inventory_entry){0};
    bool exists = step->object->live != NULL;
    const struct lifecycle *lifecycle = lifecycle_for(step->item->rules);

    if (!known)
        entry.fresh = step->purpose == PURPOSE_ROLL_OUT;
    step->object->creation.announced |= !known;
    entry.adopted |= step->verb == VERB_ADOPT || (!known && exists);
    entry.api_version = ledger_intern(ledger, step->item->api_version);
    if (step->purpose == PURPOSE_ROLL_OUT)
        entry.changed_by = ledger_intern(ledger, step->revision->digest.text);
    if (!known)
        entry.depth = step->revision->actions.at[step->item->action].depth;

    bool has_more = lifecycle->announce && lifecycle->announce(model, step, &entry);
    if (!known || has_more || entry.adopted != known->adopted ||
        entry.api_version != known->api_version || entry.changed_by != known->changed_by)
        *ledger_edit(ledger, step->object->key) = entry;
}

/* A repair waits for nothing, not even for the batches of an update, unless it keeps failing.
 * Retries and routine work come round again and again, and could crowd out for good whatever stood
 * behind them. */
enum urgency {
    URGENCY_REPAIR,
    URGENCY_ORDINARY,
    URGENCY_RETRY,
    URGENCY_ROUTINE,
    URGENCY_COUNT,
};

static bool is_retry(const struct step *step)
{
    const struct retry_state *retry = step->object->retry;

    return retry && retry->manifest_hash == (step->item ? step->item->hash : 0) &&
           !api_is_conflict(retry->error);
}

static enum urgency urgency_of(const struct step *step)
{
    if (step->purpose == PURPOSE_VERIFY)
        return URGENCY_ROUTINE;
    if (step->purpose == PURPOSE_REPAIR &&
        (!is_retry(step) || step->object->retry->count < URGENT_TRIES))
        return URGENCY_REPAIR;
    return is_retry(step) ? URGENCY_RETRY : URGENCY_ORDINARY;
}

static int by_last_failure(const void *a, const void *b)
{
    int64_t a_ms = ((const struct step *)a)->object->retry->last_ms;
    int64_t b_ms = ((const struct step *)b)->object->retry->last_ms;

    return (a_ms > b_ms) - (a_ms < b_ms);
}

static struct list take_by_urgency(struct list *steps)
{
    struct list classes[URGENCY_COUNT] = {0};
    struct list ordered = {0};

    LIST_FOREACH (struct step, step, steps)
        list_add(&classes[urgency_of(step)], step);
    list_done(steps);
    list_sort(&classes[URGENCY_RETRY], by_last_failure);
    for (size_t urgency = 0; urgency < URGENCY_COUNT; urgency++) {
        LIST_FOREACH (struct step, step, &classes[urgency])
            list_add(&ordered, step);
        list_done(&classes[urgency]);
    }
    return ordered;
}

/* `tries` counts the steps so far, by cause. */
static bool waits_for_its_cause(const struct model *model, const struct step *step,
                                struct map *tries)
{
    if (!is_retry(step) || step->verb == VERB_INSPECT || step->purpose == PURPOSE_PREFLIGHT ||
        !causes_find(&model->causes, step->object->retry))
        return false;

    OWNED(free) char *cause = text_format("%" PRIx64, step->object->retry->cause);
    return ++*(unsigned *)map_ensure(tries, cause, sizeof(unsigned)) > TRIES_PER_CAUSE;
}

/* Keeps one batch. The writes that come later are announced as well, so that a large wave costs one
 * write of the ledger. */
void plan_cut_to_batch(struct model *model, struct plan *plan)
{
    OWNED(list_done) struct list all = take_by_urgency(&plan->steps);
    struct map tries = {0};
    size_t bytes = 0;

    LIST_FOREACH (struct step, step, &all) {
        bool allowed = only_reads(step) || !model->spec->suspend || model->spec->deleting;
        bool fits = allowed && plan->steps.count < BATCH_STEPS && bytes < BATCH_BYTES &&
                    !waits_for_its_cause(model, step, &tries);

        if (allowed && step->item && !only_reads(step) &&
            (fits || lifecycle_for(step->item->rules)->is_announced_early))
            announce(model, step);
        if (!fits) {
            free(step);
            continue;
        }
        bytes += step->item ? step->item->length : 0;
        list_add(&plan->steps, step);
        if (step->purpose == PURPOSE_VERIFY)
            model->verify_ms = model->now_ms + VERIFY_PAUSE_MS;
    }
    map_clear(&tries, free);
}
