/* Protected kinds hold data, so a rollback leaves them as the failed revision made them. */
#include "lifecycle.h"

#include "evenkeel/kube/api_error.h"

/* A protected object stays as a failed revision made it, but not as one merely tried to. */
static void take_back_if_unwritten(struct planner *planner, const char *key)
{
    struct model *model = planner->model;
    const struct inventory_entry *entry = ledger_find(model->ledger, key);
    const struct item *item = revision_find(model_revision(model, entry->changed_by), key);
    const struct tracked *object = model_object(model, key);
    const struct retry_state *retry = object->retry;

    if (!item || entry->changed_by == entry->kept_from || !retry ||
        retry->manifest_hash != item->hash)
        return;

    bool untouched = object->live && object->live->fingerprint == object->applied.fingerprint;
    if (api_is_refusal(retry->error) || (untouched && retry->error->kind == ERROR_SERVER))
        ledger_edit(model->ledger, key)->changed_by = entry->kept_from;
}

static const struct revision *keep_at(struct planner *planner, const char *key)
{
    const struct inventory_entry *entry = ledger_find(planner->model->ledger, key);

    take_back_if_unwritten(planner, key);
    return entry->changed_by ? model_revision(planner->model, entry->changed_by)
                             : planner->completed;
}

static void record_apply(struct model *model, const struct step *step,
                         const struct outcome *outcome)
{
    const struct inventory_entry *entry = ledger_find(model->ledger, step->object->key);

    (void)outcome;
    if (entry && entry->kept_from != entry->changed_by)
        ledger_edit(model->ledger, step->object->key)->kept_from = entry->changed_by;
}

/* A write is not announced early, since a rollback would keep what was announced. */
const struct lifecycle lifecycle_of_protected = {
    .is_maintained = true,
    .plan = plan_maintained,
    .plan_in_attempt = plan_maintained_in_attempt,
    .keep_at = keep_at,
    .record_apply = record_apply,
};
