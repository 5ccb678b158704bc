/* What must hold whatever happens. These judge by the cluster, by what the user asked for and by
 * the committed ledger, and never by what the operator holds in memory. */
#include "world.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"

/* Several times what the longest honest run takes: a preflight, then three actions of four waves,
 * with retries. */
#define IMMEDIATE_PASS_LIMIT 100

static void require(struct world *world, bool holds, enum name name, const char *complaint)
{
    if (holds || world->violation)
        return;
    world->violation =
        text_format("%s %s", name == NAME_NONE ? "the Stack" : catalog[name].key, complaint);
    world_trace(world, "VIOLATION: %s", world->violation);
}

static bool wants(const struct edition *edition, enum name name)
{
    return edition && edition->payload.entries[name].present;
}

static bool newest_is(const struct world *world, enum history_state state)
{
    return history_newest_is(&world->committed->history, state);
}

static bool deletes_with(const struct world *world, enum deletion_policy policy)
{
    return world->settings.deleting && world->settings.deletion_policy == policy;
}

static bool is_protected(const struct world *world, enum name name, const struct object *object)
{
    if (object->manifest.prune != PRUNE_UNSET)
        return object->manifest.prune == PRUNE_FORBIDDEN;
    return catalog[name].nature == NATURE_PROTECTED && !deletes_with(world, DELETION_DELETE_ALL);
}

static void check_dependents(struct world *world, enum name support, const struct cluster *before)
{
    FOR_EACH_NAME (name) {
        const struct object *object = &before->objects[name];

        if (catalog[name].support != support || object->owner != OWNER_US)
            continue;
        require(world, world->settings.deleting || !wants(world_completed(world), name), name,
                "is wanted, and was deleted with its Namespace or CRD");
        require(world, !object->held && !is_protected(world, name, object), name,
                "is held or protected, and was deleted with its Namespace or CRD");
    }
}

static void check_pruning(struct world *world, enum name name, const struct cluster *before)
{
    const struct object *object = &before->objects[name];

    require(world, !is_protected(world, name, object), name, "is protected, and was deleted");
    require(world, !deletes_with(world, DELETION_ORPHAN), name, "was deleted despite Orphan");
    check_dependents(world, name, before);
    if (world->settings.deleting)
        return;
    require(world, !wants(world_completed(world), name), name, "is wanted, and was deleted");
    require(world, !newest_is(world, HISTORY_PARTIAL), name, "was pruned before completion");
    require(world, !object->borrowed, name, "was adopted by a failed update, and was deleted");
}

static const struct manifest *manifest_of(const struct world *world, const struct step *step)
{
    const struct edition *edition = world_edition(world, step->revision->digest.text);

    return &edition->payload.entries[name_of_key(step->object->key)].manifest;
}

static void check_replacing(struct world *world, enum name name, const struct step *step,
                            const struct object *object)
{
    if (catalog[name].nature != NATURE_JOB) {
        require(world, manifest_of(world, step)->shape != object->manifest.shape, name,
                "was replaced though no immutable field changes");
        return;
    }
    require(world, newest_is(world, HISTORY_PARTIAL), name, "was replaced outside an attempt");
    require(world, object->health != HEALTH_PROGRESSING || object->manifest.flaw != FLAW_NONE, name,
            "was replaced while it ran");
}

static void check_job_start(struct world *world, enum name name, const struct step *step)
{
    require(world, newest_is(world, HISTORY_PARTIAL), name, "was started outside an attempt");
    LIST_FOREACH (struct edition, edition, &world->editions) {
        const struct manifest *done = &edition->payload.entries[name].manifest;

        if (edition->has_completed && wants(edition, name))
            require(world, !manifest_equal(done, manifest_of(world, step)), name,
                    "ran in a completed revision, and was started again");
    }
}

static bool supports_another(enum name support)
{
    FOR_EACH_NAME (name)
        if (catalog[name].support == support)
            return true;
    return false;
}

static void check_release(struct world *world, enum name name, const struct object *object)
{
    bool may_stay = is_protected(world, name, object) || object->held || supports_another(name) ||
                    deletes_with(world, DELETION_ORPHAN) || world->may_be_adopted[name];

    require(world, may_stay, name, "was created by the Stack, and was released and not deleted");
    require(world, world->settings.deleting || !wants(world_completed(world), name), name,
            "is wanted, and was released");
}

static void check_right_to_write(struct world *world, enum name name, const struct step *step,
                                 const struct object *object)
{
    const struct inventory_entry *entry = ledger_find(world->committed, catalog[name].key);
    const struct settings *settings = &world->settings;
    bool is_foreign = object->owner == OWNER_OTHER_STACK || object->owner == OWNER_HELM;
    bool takes_over = step->verb == VERB_ADOPT && settings->adopt == ADOPT_ALWAYS &&
                      newest_is(world, HISTORY_PARTIAL);

    require(world, entry != NULL, name, "was written without being in the committed inventory");
    if (entry && step->purpose == PURPOSE_ROLL_OUT)
        require(world, text_equal(entry->changed_by, step->revision->digest.text), name,
                "was changed by a revision that the committed ledger does not name");
    require(world, !settings->suspend || settings->deleting, name, "was written while suspended");
    require(world, !is_foreign || takes_over, name, "is someone else's, and was written");
    require(world, !object->held || (settings->deleting && step->verb == VERB_RELEASE), name,
            "is held, and was written");
}

void check_step(struct world *world, const struct step *step, const struct cluster *before)
{
    enum name name = name_of_key(step->object->key);
    const struct object *after = &world->cluster.objects[name];
    const struct object *object = &before->objects[name];

    if (after->version == object->version)
        return;
    check_right_to_write(world, name, step, object);
    if (step->verb == VERB_DELETE || step->verb == VERB_RELEASE)
        require(world, object->owner == OWNER_US, name, "is not ours, and was removed");

    if (step->verb == VERB_DELETE && step->purpose == PURPOSE_REMOVE)
        check_pruning(world, name, before);
    else if (step->verb == VERB_DELETE)
        check_replacing(world, name, step, object);
    else if (step->verb == VERB_RELEASE)
        check_release(world, name, object);
    else if (!object->exists && catalog[name].nature == NATURE_JOB)
        check_job_start(world, name, step);
}

void check_inventory(struct world *world)
{
    FOR_EACH_NAME (name)
        if (world->cluster.objects[name].owner == OWNER_US)
            require(world, ledger_find(world->committed, catalog[name].key) != NULL, name,
                    "names the Stack, and is not in the committed inventory");
}

void check_pace(struct world *world)
{
    require(world, world->immediate_passes < IMMEDIATE_PASS_LIMIT, NAME_NONE,
            "asks for one immediate pass after another");
}

bool world_condition_is_true(const struct world *world, const char *type)
{
    const cJSON *condition = json_find(json_member(world->status, "conditions"), "type", type);

    return text_equal(json_string(condition, "status"), "True");
}

/* A rollback leaves protected kinds as the failed revision made them, and Jobs with their logs. */
static bool is_left_by_rollback(const struct world *world, enum name name)
{
    return newest_is(world, HISTORY_ROLLED_BACK) &&
           (catalog[name].nature == NATURE_PROTECTED || catalog[name].nature == NATURE_JOB);
}

static void check_wanted(struct world *world, enum name name, const struct manifest *manifest)
{
    const struct object *object = &world->cluster.objects[name];

    if (catalog[name].nature == NATURE_JOB) {
        require(world, (world->cluster.job_successes[name] >> manifest->content & 1) != 0, name,
                "has never succeeded");
        return;
    }
    require(world, object->exists, name, "is wanted, and is missing");
    if (object->held)
        return;
    require(world, object->owner == OWNER_US && object->labelled, name, "lacks its marks");
    require(world, manifest_equal(&object->manifest, manifest) || is_left_by_rollback(world, name),
            name, "differs from its manifest");
}

static void check_cluster_is_at(struct world *world, const struct edition *edition)
{
    FOR_EACH_NAME (name) {
        const struct object *object = &world->cluster.objects[name];

        if (wants(edition, name))
            check_wanted(world, name, &edition->payload.entries[name].manifest);
        else if (object->owner == OWNER_US)
            require(world, object->held || is_left_by_rollback(world, name), name,
                    "is not wanted, and was neither deleted nor released");
    }
}

void check_converged(struct world *world)
{
    require(world, world_condition_is_true(world, "Ready"), NAME_NONE, "does not become Ready");
    require(world, world_completed(world) == world->desired, NAME_NONE,
            "is Ready at another revision than the desired one");
    check_cluster_is_at(world, world->desired);
}

void check_rolled_back(struct world *world)
{
    require(world, newest_is(world, HISTORY_ROLLED_BACK), NAME_NONE, "does not roll back");
    require(world, !world_condition_is_true(world, "Ready"), NAME_NONE,
            "is Ready after a rollback");
    check_cluster_is_at(world, world_completed(world));
}

void check_deleted(struct world *world)
{
    require(world, world->finalized, NAME_NONE, "is never finalized");
    FOR_EACH_NAME (name)
        require(world, world->cluster.objects[name].owner != OWNER_US, name,
                "still names the deleted Stack");
}

/* A restart has every object applied again, and so shows what only the caches were hiding. */
void check_at_rest(struct world *world)
{
    unsigned version = world->cluster.last_version;
    bool was_ready = world_condition_is_true(world, "Ready");

    driver_restart(world);
    driver_run_for(world, 10 * SECOND_MS);
    require(world, world->cluster.last_version == version, NAME_NONE,
            "changes the cluster after a restart, though it was at rest");
    require(world, world_condition_is_true(world, "Ready") == was_ready, NAME_NONE,
            "changes its mind about Ready after a restart");
}
