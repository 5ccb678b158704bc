#include "evenkeel/inspect/diff.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/normalize.h"
#include "evenkeel/plan/forecast.h"

#define BATCH_SIZE 64

struct comparison {
    struct view *view;
    const struct revision *revision;
    struct diff_handler handler;
    struct item_reader reader;
};

static void mask(cJSON *own, const cJSON *other, const char *label)
{
    const cJSON *others = json_member(other, "data");
    cJSON *value = NULL;

    cJSON_ArrayForEach (value, json_member(own, "data")) {
        const cJSON *twin = json_member(others, value->string);

        if (cJSON_IsString(value))
            text_replace(
                &value->valuestring,
                text_format("***%s", twin && !cJSON_Compare(value, twin, true) ? label : ""));
    }
}

static cJSON *fit_to_show(const char *key, const cJSON *object, const cJSON *other,
                          const char *label)
{
    cJSON *copy = cJSON_Duplicate(object, true);

    if (!copy)
        return NULL;
    error_free(normalize_object(copy)); /* for what it drops */
    json_remove(json_get(copy, "metadata.annotations"),
                "kubectl.kubernetes.io/last-applied-configuration");
    if (kind_is(kind_rules_for(key), KIND_SECRET))
        mask(copy, other, label);
    json_canonicalize(copy);
    return copy;
}

static struct error *tell(const struct comparison *comparison, enum change change, const char *key,
                          const cJSON *live, const cJSON *wanted)
{
    OWNED(cJSON_Delete) cJSON *before = fit_to_show(key, live, wanted, " (before)");
    OWNED(cJSON_Delete) cJSON *after = fit_to_show(key, wanted, live, " (after)");

    return comparison->handler.take(comparison->handler.context,
                                    &(struct difference){change, key, before, after});
}

static struct error *read_manifests(struct comparison *comparison, const struct item *item,
                                    struct operation *trial)
{
    OWNED(item_reader_done) struct item_reader reader = {0};
    const struct revision *previous =
        forecast_previous(&comparison->view->model, comparison->revision, item);

    TRY(item_read(&comparison->reader, comparison->revision, item, &trial->manifest));
    if (!previous || !operation_needs_previous(trial->seen))
        return NULL;
    return item_read(&reader, previous, revision_find(previous, item->key), &trial->previous);
}

static struct error *compare_wanted(struct comparison *comparison, const struct item *item,
                                    const struct observation *seen)
{
    struct view *view = comparison->view;
    OWNED(list_done) struct list one = {0};

    if (forecast_leaves_alone(&view->model, comparison->revision, item, seen))
        return NULL;

    OWNED(operation_free)
    struct operation *trial = view_operation(view, VERB_DRY_RUN, item->key, item->api_version);
    trial->seen = seen;
    TRY(read_manifests(comparison, item, trial));
    if (!seen)
        return tell(comparison, CHANGE_CREATE, item->key, NULL, trial->manifest);

    trial->compares = trial->keeps_answer = true;
    trial->may_replace = forecast_may_replace(&view->model, item, seen);
    spec_ignored_paths(view->model.spec, item->key, &trial->ignored);
    list_add(&one, trial);
    operations_run(view->target.account, &one);
    if (trial->outcome.answer)
        return tell(comparison, CHANGE_APPLY, item->key, trial->live, trial->outcome.answer);
    if (trial->outcome.error && !trial->outcome.replaceable)
        return TAKE(trial->outcome.error);
    return tell(comparison, trial->outcome.replaceable ? CHANGE_REPLACE : CHANGE_OVERWRITE,
                item->key, trial->live, trial->manifest);
}

static struct error *compare_unwanted(struct comparison *comparison, const struct operation *look)
{
    enum removal_forecast forecast =
        forecast_removal(&comparison->view->model, look->key, look->outcome.seen);

    if (forecast == FORECAST_UNTOUCHED)
        return NULL;
    if (forecast == FORECAST_RELEASED)
        return tell(comparison, CHANGE_RELEASE, look->key, NULL, NULL);
    return tell(comparison, CHANGE_PRUNE, look->key, look->outcome.answer, NULL);
}

static struct error *compare(struct comparison *comparison, struct operation *look)
{
    const struct item *item = revision_find(comparison->revision, look->key);
    OWNED(free) char *label = model_label(&comparison->view->model, look->key);

    if (look->outcome.error && !api_is_not_found(look->outcome.error))
        return error_wrap(TAKE(look->outcome.error), "%s", label);
    return error_wrap(item ? compare_wanted(comparison, item, look->outcome.seen)
                           : compare_unwanted(comparison, look),
                      "%s", label);
}

/* In batches, since each answer is a whole object. */
static struct error *compare_all(struct comparison *comparison, const struct map *api_versions)
{
    struct list looks = {0};
    struct error *error = NULL;

    MAP_FOREACH (slot, api_versions) {
        struct operation *look =
            view_operation(comparison->view, VERB_LOOK_UP, slot->key, slot->value);

        look->keeps_answer = !revision_find(comparison->revision, slot->key);
        list_add(&looks, look);
        if (looks.count < BATCH_SIZE && slot->hh.next)
            continue;
        operations_run(comparison->view->target.account, &looks);
        for (size_t i = 0; i < looks.count && !error; i++)
            error = compare(comparison, looks.items[i]);
        list_clear(&looks, operation_free);
        TRY(error);
    }
    return NULL;
}

struct error *diff_revision(struct view *view, const struct revision *revision,
                            struct diff_handler handler)
{
    OWNED(map_done) struct map api_versions = {0};
    struct comparison comparison = {view, revision, .handler = handler};

    LIST_FOREACH (struct item, item, &revision->items)
        map_put(&api_versions, item->key, (void *)item->api_version);
    MAP_FOREACH (slot, &view->model.ledger->inventory)
        if (!map_has(&api_versions, slot->key))
            map_put(&api_versions, slot->key,
                    (void *)((const struct inventory_entry *)slot->value)->api_version);

    struct error *error = compare_all(&comparison, &api_versions);
    item_reader_done(&comparison.reader);
    return error;
}
