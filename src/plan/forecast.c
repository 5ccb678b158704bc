#include "evenkeel/plan/forecast.h"

#include "evenkeel/base/text.h"
#include "lifecycle.h"
#include "prune.h"

bool forecast_is_done(const struct model *model, const struct revision *revision,
                      const struct item *item)
{
    const struct lifecycle *lifecycle = lifecycle_for(item->rules);

    return lifecycle->is_done && lifecycle->is_done(model, revision, item);
}

bool forecast_leaves_alone(const struct model *model, const struct revision *revision,
                           const struct item *item, const struct observation *live)
{
    if (forecast_is_done(model, revision, item))
        return true;
    return live && (live->held || (lifecycle_for(item->rules)->is_maintained &&
                                   spec_ignores_object(model->spec, item->key)));
}

bool forecast_may_replace(const struct model *model, const struct item *item,
                          const struct observation *live)
{
    return !lifecycle_for(item->rules)->is_maintained || prune_allows_replacing(model, item, live);
}

const struct revision *forecast_previous(const struct model *model, const struct revision *revision,
                                         const struct item *item)
{
    const struct inventory_entry *entry = ledger_find(model->ledger, item->key);
    const struct revision *changer = entry ? model_revision(model, entry->changed_by) : NULL;
    const struct revision *previous =
        changer && changer != revision ? changer : model_completed(model);
    const struct item *earlier = previous ? revision_find(previous, item->key) : NULL;

    return earlier && earlier->hash != item->hash ? previous : NULL;
}

enum removal_forecast forecast_removal(const struct model *model, const char *key,
                                       const struct observation *live)
{
    if (!live || live->held || !text_equal(live->owner, model->spec->owner))
        return FORECAST_UNTOUCHED;
    return prune_would_delete(model, key, live) ? FORECAST_PRUNED : FORECAST_RELEASED;
}
