/* Taking away what the inventory has and nothing wants: pruning, the rest of a rollback, and the
 * deletion of a Stack. prune.c says whether an object goes; this says when. */
#include "evenkeel/plan/planner.h"
#include "grants.h"
#include "prune.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"

#include <limits.h>

/* To take the marks off an object, before it is left behind with them. */
#define ORPHANING_TRIES 3

/* The same for objects that fail for one cause, of which only a few are tried each time. */
#define SHARED_ORPHANING_TRIES 7

/* The highest rank goes first, and must be gone before the next begins. Ordinary objects rank from
 * 0 up, by wave and then by depth. What the account needs in order to delete ranks below. */
enum {
    RANK_OWN_ACCOUNT = -1,
    RANK_OWN_NAMESPACE = -2,
    RANK_OWN_ROLE = -3,
    RANK_OWN_BINDING = -4,
    RANK_OWN_CLUSTER_BINDING = -5,
};

struct removal {
    struct goal goal;
    enum prune_decision decision;
    int rank;
};

struct removals {
    struct list all;
    struct map grants;
};

static void removals_done(struct removals *removals)
{
    list_clear(&removals->all, free);
    map_done(&removals->grants);
}
DEFINE_OWNED_VALUE(removals_done)

static int rank_of(const struct model *model, const struct map *grants, const struct goal *goal)
{
    const struct stack_spec *spec = model->spec;
    const char *key = goal->object->key;
    const struct kind_rules *rules = kind_rules_for(key);
    OWNED(free) char *account = key_new("", "ServiceAccount", spec->namespace, spec->account);
    OWNED(free) char *home = key_new("", resource_namespaces.kind, NULL, spec->namespace);

    if (text_equal(key, account))
        return RANK_OWN_ACCOUNT;
    if (text_equal(key, home))
        return RANK_OWN_NAMESPACE;
    if (!map_has(grants, key))
        return (int)(rules->wave * ACTION_LIMIT + MIN(goal->entry->depth, ACTION_LIMIT - 1));
    if (kind_is(rules, KIND_ROLE))
        return RANK_OWN_ROLE;
    return kind_is(rules, KIND_CLUSTER_SCOPED) ? RANK_OWN_CLUSTER_BINDING : RANK_OWN_BINDING;
}

/* Until a custom kind's scope is known, its keys in the revision may not be the inventory's. */
static bool might_be_wanted(const struct revision *wanted, const struct tracked *object)
{
    if (!wanted)
        return false;
    if (revision_find(wanted, object->key))
        return true;

    OWNED(free) char *type = key_type(object->key);
    return !tracked_can_be_asked_for(object) && map_has(&wanted->types, type);
}

/* Pruning leaves alone what the next revision has again. A rollback does not wait for that. */
static bool is_pruning(const struct model *model)
{
    return !model->spec->deleting && history_newest_is(&model->ledger->history, HISTORY_COMPLETED);
}

static void gather(struct planner *planner, const struct revision *wanted, struct list *removals)
{
    struct model *model = planner->model;

    MAP_FOREACH (slot, &model->ledger->inventory) {
        struct tracked *object = model_object(model, slot->key);

        if (might_be_wanted(wanted, object))
            continue;

        if (is_pruning(model) && might_be_wanted(model->desired, object)) {
            prune_spare_containers(model, wanted, object);
            continue;
        }

        struct removal *removal = xcalloc(1, sizeof *removal);
        removal->goal = (struct goal){.object = object, .entry = slot->value};
        list_add(removals, removal);

        enum prune_decision decision = prune_decide(model, object, slot->value);
        if (object->kind->watch_state != WATCH_KIND_NOT_SERVED && decision != DECISION_UNKNOWN &&
            decision != DECISION_FORGET && decision != DECISION_DELETE)
            prune_spare_containers(model, wanted, object);
    }
}

static void judge(struct planner *planner, const struct revision *wanted, struct removals *removals)
{
    struct model *model = planner->model;

    LIST_FOREACH (struct removal, removal, &removals->all) {
        const struct goal *goal = &removal->goal;
        const char *key = goal->object->key;

        removal->decision = prune_decide(model, goal->object, goal->entry);
        if (removal->decision == DECISION_DELETE && wanted && !goal->object->live->terminating &&
            kind_is(kind_rules_for(key), KIND_PROTECTED) &&
            prune_is_depended_on(model, wanted, key))
            removal->decision = goal->entry->changed_by ? DECISION_RETAIN : DECISION_RELEASE;
        removal->rank = rank_of(model, &removals->grants, goal);
    }
}

static void note_wait(struct planner *planner, const struct tracked *object, enum reason reason,
                      const char *detail)
{
    struct plan *plan = planner->plan;
    bool outranks =
        !plan->removal.reason || (reason == REASON_DELETE_FAILED && plan->removal.reason != reason);

    if (outranks) {
        OWNED(free) char *label = model_label(planner->model, object->key);

        obstacle_set(&plan->removal, reason, text_format("%s: %s", label, detail));
    }
}

/* False while the last failure has to be waited out, or the object to be looked at again. */
static bool is_ready(struct planner *planner, const struct goal *goal)
{
    struct tracked *object = goal->object;

    if (object->retry && object->retry->manifest_hash == 0 &&
        !api_is_conflict(object->retry->error))
        note_wait(planner, object, REASON_DELETE_FAILED, object->retry->error->message);
    if (planner_backs_off(planner, object, 0))
        return false;
    if (object->live && !object->lookup.needed)
        return true;
    planner_add(planner, VERB_LOOK_UP, PURPOSE_REMOVE, goal);
    return false;
}

static void learn(struct planner *planner, const struct goal *goal)
{
    const struct kind_view *kind = goal->object->kind;

    if (!tracked_can_be_asked_for(goal->object))
        note_wait(planner, goal->object, REASON_DELETE_FAILED, kind->problem->message);
    else if (kind->watch_state == WATCH_LISTING && !planner->model->spec->deleting)
        planner->plan->listing = true;
    else
        is_ready(planner, goal);
}

static const struct removal *find_removal(const struct removals *removals, const char *key)
{
    LIST_FOREACH (struct removal, removal, &removals->all)
        if (text_equal(removal->goal.object->key, key))
            return removal;
    return NULL;
}

/* An account that deletes its role cannot delete its binding, nor the other way round. So the role
 * is made to go with the binding, or is left if the binding's narrower scope cannot own it. */
static void delete_own_role(struct planner *planner, const struct removals *removals,
                            const struct goal *role)
{
    const struct removal *binding =
        find_removal(removals, map_get(&removals->grants, role->object->key));

    if (!binding || binding->decision != DECISION_DELETE)
        planner_add(planner, VERB_DELETE, PURPOSE_REMOVE, role);
    else if (binding->rank == RANK_OWN_BINDING && !role->object->live->resource->namespaced)
        planner_add(planner, VERB_RELEASE, PURPOSE_REMOVE, role);
    else
        planner_add(planner, VERB_DELETE_WITH, PURPOSE_REMOVE, role)->companion =
            binding->goal.object;
}

static void delete_in_turn(struct planner *planner, const struct removals *removals,
                           const struct removal *removal)
{
    const struct goal *goal = &removal->goal;

    /* Once it is gone, it must not pass for one that a rollback has kept and that is missing. */
    if (goal->entry->kept_from)
        ledger_edit(planner->model->ledger, goal->object->key)->kept_from = NULL;
    if (!is_ready(planner, goal))
        return;
    if (goal->object->live->terminating) {
        note_wait(planner, goal->object, REASON_DELETING, "waiting for its finalizers");
        planner_keep_looking(planner, goal);
    } else if (removal->rank == RANK_OWN_ROLE) {
        delete_own_role(planner, removals, goal);
    } else {
        planner_add(planner, VERB_DELETE, PURPOSE_REMOVE, goal);
    }
}

static bool was_forbidden(const struct tracked *object)
{
    return object->retry && object->retry->manifest_hash == 0 &&
           api_is_forbidden(object->retry->error);
}

static bool release_keeps_failing(const struct model *model, const struct tracked *object)
{
    const struct retry_state *retry = object->retry;
    const struct retry_state *shared = causes_find(&model->causes, retry);

    return retry && retry->manifest_hash == 0 && !retry->is_of_delete &&
           (retry->count >= ORPHANING_TRIES ||
            (shared && shared->count >= SHARED_ORPHANING_TRIES)) &&
           !api_is_conflict(retry->error) && !api_is_unreachable(retry->error);
}

/* Whether to give up on this object, because retrying would block the finalizer for ever. */
static bool gives_up_on(struct planner *planner, const struct removal *removal, int turn)
{
    struct model *model = planner->model;
    const struct tracked *object = removal->goal.object;
    bool rights_are_going = model->losing_namespace || (turn < 0 && removal->rank < 0);

    if (!model->spec->deleting)
        return false;
    if (removal->rank == RANK_OWN_NAMESPACE && object->live && object->live->terminating)
        return true; /* it waits for the Stack */
    if (!(model_orphans(model) && release_keeps_failing(model, object)) &&
        !(rights_are_going && was_forbidden(object)))
        return false;

    OWNED(free) char *label = model_label(model, object->key);
    events_add(&model->events, REASON_LEFT_BEHIND, "%s is left as it is: %s", label,
               object->retry->error->message);
    return true;
}

static int whose_turn(const struct list *removals)
{
    int turn = INT_MIN;

    LIST_FOREACH (struct removal, removal, removals) {
        bool is_going =
            removal->decision == DECISION_DELETE || removal->decision == DECISION_UNKNOWN;

        if (is_going)
            turn = MAX(turn, removal->rank);
        if (removal->decision == DECISION_RELEASE)
            turn = MAX(turn, 0); /* that takes rights, too */
    }
    return turn;
}

/* Of what a failed update has created, an object that only waits for its finalizers counts as gone.
 */
static void note_if_not_undone(struct planner *planner, const struct removal *removal)
{
    const struct tracked *object = removal->goal.object;
    bool has_failed = object->retry && object->retry->manifest_hash == 0 &&
                      !api_is_conflict(object->retry->error);

    if (removal->goal.entry->fresh && !(object->live && object->live->terminating))
        planner_note_not_undone(planner, object->key,
                                has_failed ? object->retry->error->message : NULL);
}

static void carry_out(struct planner *planner, const struct removals *removals,
                      const struct removal *removal, int turn)
{
    const struct goal *goal = &removal->goal;
    struct plan *plan = planner->plan;

    if (removal->decision == DECISION_FORGET || gives_up_on(planner, removal, turn)) {
        ledger_forget(planner->model->ledger, goal->object->key);
        planner_wake_at(planner, planner->model->now_ms);
    } else if (removal->decision == DECISION_HOLD) {
        planner_list_if_held(planner, goal->object);
        planner_keep_looking(planner, goal);
    } else if (removal->decision == DECISION_RETAIN) {
        plan_standing(planner, goal->object->key, INTENT_KEEP);
    } else if (removal->decision != DECISION_LEAVE) {
        plan->removals_left++;
        note_if_not_undone(planner, removal);
        if (removal->decision == DECISION_UNKNOWN)
            learn(planner, goal);
        else if (removal->decision == DECISION_RELEASE && is_ready(planner, goal))
            planner_add(planner, VERB_RELEASE, PURPOSE_REMOVE, goal);
        else if (removal->decision == DECISION_DELETE && removal->rank == turn)
            delete_in_turn(planner, removals, removal);
    }
}

void plan_removals(struct planner *planner)
{
    struct model *model = planner->model;
    const struct revision *wanted = model->spec->deleting ? NULL : planner->completed;
    OWNED(removals_done) struct removals removals = {0};

    if (is_pruning(model) && model_is_resolving(model))
        return;
    gather(planner, wanted, &removals.all);
    if (removals.all.count == 0)
        return;
    if (model->spec->deleting)
        MAP_FOREACH (slot, &model->revisions)
            grants_find(slot->value, model->spec, &removals.grants);
    judge(planner, wanted, &removals);

    int turn = whose_turn(&removals.all);
    LIST_FOREACH (struct removal, removal, &removals.all)
        carry_out(planner, &removals, removal, turn);
}
