/* The first step of an update: what would change is applied as a dry run. */
#include "cure.h"
#include "evenkeel/plan/planner.h"
#include "transition.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/plan/forecast.h"
#include "gates.h"
#include "lifecycle.h"

#define MESSAGE_LIMIT 600

/* How old a pass may be when approval comes. */
#define PASS_LIFETIME_MS (5 * SECOND_MS)

void preflight_reset(struct model *model)
{
    free(model->preflight.refusal);
    model->preflight = (struct preflight){.round = model->preflight.round};
}

static void start_round(struct model *model)
{
    struct preflight *preflight = &model->preflight;

    preflight->state = PREFLIGHT_RUNNING;
    preflight->digest = model->desired->digest;
    preflight->round++;
    preflight->started_ms = model->now_ms;
}

static void settle(struct planner *planner, struct tracked *object, struct error *objection)
{
    error_free(object->dry_run.objection);
    retry_clear(&object->dry_run.retry);
    object->dry_run =
        (struct dry_run_state){planner->model->preflight.round, .objection = objection};
}

static bool needs_dry_run(const struct planner *planner, const struct goal *goal)
{
    const struct observation *live = goal->object->live;

    if (forecast_leaves_alone(planner->model, goal->revision, goal->item, live))
        return false;
    return !live || !lifecycle_for(goal->item->rules)->is_maintained ||
           item_is_a_change(planner, goal->item);
}

static void dry_run(struct planner *planner, const struct goal *goal)
{
    planner_add(planner, VERB_DRY_RUN, PURPOSE_PREFLIGHT, goal)->may_replace =
        forecast_may_replace(planner->model, goal->item, goal->object->live);
}

/* Either settles the object for this round, or plans the step that gets closer to that. */
static void try_object(struct planner *planner, const struct goal *goal)
{
    const struct model *model = planner->model;
    struct tracked *object = goal->object;
    bool outdated = object->lookup.found && object->lookup.last_ms < model->preflight.started_ms;

    if (goal->item->repeated) {
        settle(planner, object, error_of_kind(ERROR_REFUSED, "it is in the payload twice"));
    } else if (object->kind->watch_state == WATCH_LISTING && goal->entry && !object->live) {
        planner->plan->listing = true;
    } else if (!tracked_can_be_asked_for(object)) {
        const struct error *problem = object->kind->problem;

        settle(planner, object, api_is_unreachable(problem) ? NULL : error_copy(problem));
    } else if (planner_waits_to_retry(planner, object->dry_run.retry, goal->item->hash)) {
        return;
    } else if (object->lookup.needed || outdated) {
        planner_add(planner, VERB_LOOK_UP, PURPOSE_PREFLIGHT, goal);
    } else if (object->live && claim_of(model, goal) == CLAIM_REFUSED) {
        OWNED(free) char *refusal = claim_refusal(model, object->live);

        settle(planner, object, error_of_kind(ERROR_NOT_OWNED, "%s", refusal));
    } else if (needs_dry_run(planner, goal)) {
        dry_run(planner, goal);
    } else {
        settle(planner, object, NULL);
    }
}

/* Maps each namespace that was found missing to its first object, whose dry run stands for all. If
 * that gets through in a later round, the namespace has come, and every object has its own. */
static void choose_witnesses(struct model *model, struct map *witnesses)
{
    LIST_FOREACH (struct item, item, &model->desired->items) {
        struct tracked *object = model_object(model, item->key);
        OWNED(free) char *namespace = key_namespace(item->key);

        if (*namespace && !map_has(witnesses, namespace))
            map_put(witnesses, namespace,
                    error_is_about_namespace(object->dry_run.objection) ? object : NULL);
    }
}

static bool follows_witness(struct planner *planner, const struct map *witnesses,
                            struct tracked *object)
{
    OWNED(free) char *namespace = key_namespace(object->key);
    const struct tracked *witness = map_get(witnesses, namespace);

    if (!witness || witness == object || object->live)
        return false;
    if (witness->dry_run.round != planner->model->preflight.round)
        return true;
    if (!error_is_about_namespace(witness->dry_run.objection))
        return false;
    settle(planner, object, error_copy(witness->dry_run.objection));
    return true;
}

static bool try_all(struct planner *planner)
{
    struct model *model = planner->model;
    OWNED(map_done) struct map witnesses = {0};
    bool all_settled = true;

    choose_witnesses(model, &witnesses);
    LIST_FOREACH (struct item, item, &model->desired->items) {
        struct goal goal = planner_goal(planner, INTENT_ROLL_OUT, model->desired, item);
        bool is_settled = goal.object->dry_run.round == model->preflight.round;

        if (item->repeated || (!is_settled && !follows_witness(planner, &witnesses, goal.object)))
            try_object(planner, &goal);
        all_settled &= goal.object->dry_run.round == model->preflight.round;
    }
    return all_settled;
}

static char *describe(struct model *model, const struct item *item, const struct error *error)
{
    const struct observation *live = model_object(model, item->key)->live;
    OWNED(free) char *label = model_label(model, item->key);
    OWNED(free) char *place = item_place(item);
    OWNED(free) char *detail = text_one_line(error->message, MESSAGE_LIMIT);

    if (api_is_immutable(error) && live && live->prune == PRUNE_FORBIDDEN)
        return text_format(
            "%s: %s (%s; its evenkeel.dev/prune annotation keeps it from being replaced)", label,
            detail, place);
    if (api_is_immutable(error) && !kind_is(item->rules, KIND_PROTECTED))
        return text_format("%s: %s (%s; annotate it evenkeel.dev/replace: \"true\" to have it "
                           "deleted and created)",
                           label, detail, place);
    if (error_is(error, ERROR_NOT_OWNED) || api_lacks_right(error))
        return text_format("%s: %s", label, detail);
    return text_format("%s: %s (%s)", label, detail, place);
}

/* NULL if nothing stands in the way that the payload could not cure. */
static char *first_refusal(struct planner *planner)
{
    OWNED(changes_done) struct changes changes = {0};

    changes_init(&changes, planner);
    LIST_FOREACH (struct item, item, &planner->model->desired->items) {
        const struct error *objection = model_object(planner->model, item->key)->dry_run.objection;

        if (objection && (error_is(objection, ERROR_NOT_OWNED) ||
                          !changes_might_cure(&changes, item, objection)))
            return describe(planner->model, item, objection);
    }
    return NULL;
}

static void conclude(struct planner *planner)
{
    struct model *model = planner->model;
    struct preflight *preflight = &model->preflight;

    text_replace(&preflight->refusal, first_refusal(planner));
    preflight->state = preflight->refusal ? PREFLIGHT_REFUSED : PREFLIGHT_PASSED;
    preflight->refusals = preflight->refusal ? preflight->refusals + 1 : 0;
    preflight->ended_ms = model->now_ms;
    preflight->ended_wall_ms = model->wall_ms;
    preflight->epoch = model->epoch;
    if (preflight->refusal)
        events_add(&model->events, REASON_PREFLIGHT_FAILED, "%s was refused: %s",
                   model->desired->version, preflight->refusal);
}

int64_t preflight_retry_ms(const struct model *model)
{
    const struct preflight *preflight = &model->preflight;

    return preflight->ended_ms +
           backoff_ms(model->spec->retry_delay_ms, preflight->refusals - 1, LONGEST_RETRY_DELAY_MS);
}

static bool is_outdated(const struct model *model)
{
    const struct preflight *preflight = &model->preflight;

    if (preflight->state == PREFLIGHT_IDLE || preflight->state == PREFLIGHT_RUNNING)
        return preflight->state == PREFLIGHT_IDLE;
    if (preflight->epoch != model->epoch)
        return true;
    if (preflight->state == PREFLIGHT_REFUSED)
        return model->now_ms >= preflight_retry_ms(model);
    return gate_is_approved(model) && model->now_ms - preflight->ended_ms > PASS_LIFETIME_MS;
}

void preflight_advance(struct planner *planner)
{
    struct model *model = planner->model;
    struct preflight *preflight = &model->preflight;

    if (!text_equal(preflight->digest.text, model->desired->digest.text))
        preflight_reset(model);
    if (is_outdated(model))
        start_round(model);
    if (preflight->state == PREFLIGHT_RUNNING && try_all(planner))
        conclude(planner);
    if (preflight->state == PREFLIGHT_REFUSED)
        planner_wake_at(planner, preflight_retry_ms(model));
}
