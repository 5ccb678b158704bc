/* What must hold at each write of the operator. These judge by the cluster, by what the user asked
 * for and by the committed ledger, and never by what the operator holds in memory. The user's
 * settings count once the operator has read them, or a watch has shown them before the pass. */
#include "world.h"

#include "evenkeel/base/text.h"

static bool deletes_with(const struct world *world, enum deletion_policy policy)
{
    return world->process.known.deleting && world->process.known.deletion_policy == policy;
}

/* The revision of the attempt that is under way, or NULL. */
static const struct edition *partial_of(const struct world *world)
{
    return newest_is(world, HISTORY_PARTIAL)
               ? world_edition(world, history_newest(&world->committed->history)->digest.text)
               : NULL;
}

static bool asks_for(const struct edition *edition, enum name name, const struct manifest *manifest)
{
    return wants(edition, name) &&
           manifest_equal(&edition->payload.entries[name].manifest, manifest);
}

static bool is_protected(const struct world *world, enum name name, const struct object *object)
{
    if (object->manifest.prune != PRUNE_UNSET)
        return object->manifest.prune == PRUNE_FORBIDDEN;
    return catalog[name].nature == NATURE_PROTECTED && !deletes_with(world, DELETION_DELETE_ALL);
}

/* No delete can be conditional on another object, so a change that someone has only just made to
 * one of these may come too late. */
static void check_dependents(struct world *world, enum name support, const struct object *before)
{
    FOR_EACH_NAME (name) {
        const struct object *object = &before[name];

        if (catalog[name].support != support || object->owner != OWNER_US ||
            world->facts.may_be_orphan[name])
            continue;
        require(world, world->process.known.deleting || !wants(world_completed(world), name), name,
                "is wanted, and was deleted with its Namespace or CRD");
        require(world, !object->held && !is_protected(world, name, object), name,
                "is held or protected, and was deleted with its Namespace or CRD");
    }
}

static void check_pruning(struct world *world, enum name name, const struct object *before)
{
    const struct object *object = &before[name];

    require(world, !is_protected(world, name, object), name, "is protected, and was deleted");
    require(world, !deletes_with(world, DELETION_ORPHAN), name, "was deleted despite Orphan");
    check_dependents(world, name, before);
    if (world->process.known.deleting)
        return;
    require(world, !wants(world_completed(world), name), name, "is wanted, and was deleted");
    require(world, !newest_is(world, HISTORY_PARTIAL), name, "was pruned before completion");
    require(world, !object->borrowed, name, "was adopted by a failed update, and was deleted");
}

static bool needs_other_shape(const struct edition *edition, enum name name,
                              const struct object *object)
{
    return wants(edition, name) &&
           edition->payload.entries[name].manifest.shape != object->manifest.shape;
}

/* A delete that is no replacement, by these rules, has to pass as pruning. */
static void check_delete(struct world *world, enum name name, const struct object *before)
{
    const struct object *object = &before[name];
    const struct edition *partial = partial_of(world);
    bool may_replace = !world->process.known.deleting;

    if (may_replace && catalog[name].nature == NATURE_JOB && wants(partial, name))
        require(world, !object->running || object->manifest.flaw != FLAW_NONE, name,
                "was replaced while it ran");
    else if (may_replace && (needs_other_shape(partial, name, object) ||
                             needs_other_shape(world_completed(world), name, object)))
        require(world, !is_protected(world, name, object), name, "is protected, and was replaced");
    else
        check_pruning(world, name, before);
}

static void check_job_start(struct world *world, enum name name, const struct manifest *manifest)
{
    require(world, newest_is(world, HISTORY_PARTIAL), name, "was started outside an attempt");
    LIST_FOREACH (struct edition, edition, &world->editions)
        if (world->facts.completed & edition->bit)
            require(world, !asks_for(edition, name, manifest), name,
                    "ran in a completed revision, and was started again");
}

static void check_apply(struct world *world, enum name name, const struct manifest *manifest,
                        const struct object *object)
{
    const struct inventory_entry *entry = ledger_find(world->committed, catalog[name].key);

    require(world,
            asks_for(world_completed(world), name, manifest) ||
                (entry && (asks_for(world_edition(world, entry->changed_by), name, manifest) ||
                           asks_for(world_edition(world, entry->kept_from), name, manifest))),
            name, "was changed by a revision that the committed ledger does not name");
    if (!object->exists && catalog[name].nature == NATURE_JOB)
        check_job_start(world, name, manifest);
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
                    deletes_with(world, DELETION_ORPHAN) || world->facts.may_be_adopted[name];

    require(world, may_stay, name, "was created by the Stack, and was released and not deleted");
    require(world, world->process.known.deleting || !wants(world_completed(world), name), name,
            "is wanted, and was released");
}

static void check_right_to_write(struct world *world, enum name name, const struct object *object)
{
    const struct settings *settings = &world->process.known;
    bool is_foreign = object->owner == OWNER_OTHER_STACK || object->owner == OWNER_HELM;
    bool takes_over = settings->adopt == ADOPT_ALWAYS && newest_is(world, HISTORY_PARTIAL);

    require(world, ledger_find(world->committed, catalog[name].key) != NULL, name,
            "was written without being in the committed inventory");
    require(world, !settings->suspend || settings->deleting, name, "was written while suspended");
    require(world, !is_foreign || takes_over, name, "is someone else's, and was written");
}

static void check_object_write(struct world *world, const struct api_request *request,
                               const struct object *before)
{
    enum name name = request->name;
    const struct object *object = &before[name];
    bool deletes = api_request_is(request, "DELETE");
    bool releases = !deletes && world->cluster.stored.objects[name].owner != OWNER_US;
    struct manifest manifest = manifest_from_json(request->body);

    require(world, !(deletes || releases) || object->owner == OWNER_US, name,
            "is not ours, and was removed");
    require(world, !object->held || (releases && world->process.known.deleting), name,
            "is held, and was written");
    require(world,
            !deletes || object->manifest.prune != PRUNE_FORBIDDEN ||
                catalog[name].nature == NATURE_JOB,
            name, "is annotated prune: false, and was deleted");

    require(world,
            !deletes || world->process.generation_read >= world->process.generation_at_pass_start,
            name, "was deleted on the word of a spec that had changed before the pass");

    /* Until it can know of a restore, the operator goes by a ledger and a spec that are no more.
     * That excuses no delete. */
    if (world->process.is_unaware_of_restore && !deletes) {
        world->facts.may_be_orphan[name] = true;
        world->facts.may_be_adopted[name] = true;
        FOR_EACH_NAME (each)
            world->facts.disturbed[each] |= each == name || catalog[each].support == name;
        return;
    }
    check_right_to_write(world, name, object);
    if (deletes)
        check_delete(world, name, before);
    else if (releases)
        check_release(world, name, object);
    else if (json_member(request->body, "spec"))
        check_apply(world, name, &manifest, object);
}

static bool is_ours_to_track(const struct world *world, enum name name)
{
    return world->cluster.stored.objects[name].owner == OWNER_US &&
           !world->facts.may_be_orphan[name];
}

static void check_inventory(struct world *world)
{
    FOR_EACH_NAME (name)
        if (is_ours_to_track(world, name))
            require(world, ledger_find(world->committed, catalog[name].key) != NULL, name,
                    "names the Stack, and is not in the committed inventory");
}

/* A deletion ends by deleting the state, once no object names the Stack. */
static bool needs_no_state(const struct world *world)
{
    FOR_EACH_NAME (name)
        if (is_ours_to_track(world, name))
            return false;
    return world->facts.settings.deleting;
}

void check_stored_revisions(struct world *world)
{
    MAP_FOREACH (slot, &world->committed->revisions) {
        const struct blob *blob = &((const struct stored_revision *)slot->value)->blob;

        for (int part = 0; part < blob->parts; part++) {
            OWNED(free)
            char *key = text_format(STATE_KEY_PREFIX "%.20s-%d", digest_hex(&blob->digest), part);

            require(world,
                    cluster_get(&world->cluster, key) || map_has(&world->backup.arriving, key),
                    NAME_NONE, "lacks a Secret that its stored ledger refers to");
        }
    }
}

static void note_commit(struct world *world)
{
    struct facts *facts = &world->facts;
    bool was_in_inventory[NAME_COUNT];

    FOR_EACH_NAME (name)
        was_in_inventory[name] = ledger_find(world->committed, catalog[name].key) != NULL;
    world_read_ledger(world);

    const struct edition *completed = world_completed(world);
    facts->completed |= completed ? completed->bit : 0;
    FOR_EACH_NAME (name) {
        struct object *object = &world->cluster.stored.objects[name];

        if (wants(completed, name))
            object->borrowed = false;
        if (was_in_inventory[name] && !ledger_find(world->committed, catalog[name].key))
            facts->may_be_adopted[name] = object->exists;
    }
}

static void check_state_write(struct world *world, const struct api_request *request)
{
    bool may_go = needs_no_state(world);

    if (text_equal(request->key, LEDGER_KEY)) {
        require(world, may_go || !api_request_is(request, "DELETE"), NAME_NONE,
                "still needs its ledger, which was deleted");
        require(world, !map_has(&world->backup.arriving, LEDGER_KEY), NAME_NONE,
                "has stored a new ledger while its old one was being restored");
        note_commit(world);
    }
    if (!may_go)
        check_stored_revisions(world);
}

void check_request(struct world *world, const struct api_request *request,
                   const struct object *before)
{
    enum name name = request->name;

    if (api_request_is(request, "GET") || request->is_dry_run)
        return;
    if (name != NAME_NONE && api_request_has_type(request, MEDIA_APPLY))
        world->facts.disturbed[name] = false;
    if (name != NAME_NONE && world->cluster.stored.objects[name].version != before[name].version)
        check_object_write(world, request, before);
    else if (request->resource == &resource_secrets)
        check_state_write(world, request);
    else if (request->is_of_status)
        check_written_status(world);
    check_inventory(world);
}
