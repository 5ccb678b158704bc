/* The two ways in which a backup comes back: as a snapshot of etcd, or object by object. */
#include "world.h"

#include "../support.h"
#include "fields.h"

#define TOOL_MANAGER "backup-tool"

/* Less than the time for which a Stack waits for its state. */
#define LONGEST_RESTORE_MS (45 * SECOND_MS)
#define LONGEST_PAUSE_MS (4 * SECOND_MS)

void backup_take(struct world *world)
{
    world_trace(world, "cluster: is backed up");
    contents_copy(&world->backup.contents, &world->cluster.stored);
    world->backup.facts = world->facts;
    world->backup.is_of_an_update = !newest_is(world, HISTORY_COMPLETED);
}

void backup_restore_snapshot(struct world *world)
{
    struct process *process = &world->process;

    if (!world->backup.facts.desired)
        return;
    world_trace(world, "cluster: is restored");
    cluster_restore(&world->cluster, &world->backup.contents);
    world->facts = world->backup.facts;
    world_read_ledger(world);
    process->is_unaware_of_restore = true;
    process->notices_restore_ms = world->cluster.now_ms;

    /* Until it knows of the restore, the operator takes a missing ledger for a deleted one. */
    if (cluster_get(&world->cluster, LEDGER_KEY) && world_chance(world, 50))
        process->notices_restore_ms += world_pick(world, 10 * SECOND_MS);
}

/* The tool then manages every field. The entry of OTHER_MANAGER stays, since it is how the
 * properties tell who has set an annotation. */
static void lose_managed_fields(const struct cluster *cluster, cJSON *object)
{
    cJSON *metadata = json_member(object, "metadata");
    cJSON *others = cJSON_Duplicate(
        json_find(json_member(metadata, "managedFields"), "manager", OTHER_MANAGER), true);

    json_remove(metadata, "managedFields");
    fields_record_update(object, NULL, TOOL_MANAGER, cluster_time(cluster).text);
    if (others)
        cJSON_AddItemToArray(json_member(metadata, "managedFields"), others);
}

/* Fields can be taken back only if the ledger says which manifest the object was made from. */
static cJSON *copy_for_creation(struct world *world, const struct record *record)
{
    cJSON *object = cJSON_Duplicate(record->json, true);

    json_remove(json_member(object, "metadata"), "generation");
    if (record->resource != &resource_stacks || world_chance(world, 70))
        json_remove(object, "status");
    if (name_of_key(record->key) != NAME_NONE && world_chance(world, 30) &&
        !world->backup.is_of_an_update && ledger_find(world->committed, record->key))
        lose_managed_fields(&world->cluster, object);
    return object;
}

/* Like Velero, it leaves alone what exists, and brings Namespaces and CRDs before their objects. */
static void restore_object(struct world *world, const char *key)
{
    const struct record *record = map_remove(&world->backup.arriving, key);
    enum name name = name_of_key(key);

    if (!record || cluster_get(&world->cluster, key))
        return;
    if (name != NAME_NONE && catalog[name].support != NAME_NONE)
        restore_object(world, catalog[catalog[name].support].key);
    if (name != NAME_NONE && !cluster_supports(&world->cluster, name))
        return;
    world_trace(world, "tool: restores %s", key);
    cluster_put(&world->cluster, record->resource, key, copy_for_creation(world, record));
    if (name == NAME_NONE)
        return;
    world->facts.disturbed[name] = true;
    world->facts.may_be_orphan[name] |= !ledger_find(world->committed, key);
    world->facts.may_be_adopted[name] |= world->cluster.stored.objects[name].owner != OWNER_US;
}

/* A tool does not bring back a Job that has ended. */
static void lose_objects(struct world *world, struct list *lost)
{
    bool workload_survives = world_chance(world, 25);

    MAP_FOREACH (slot, &world->backup.contents.records) {
        struct record *record = slot->value;
        enum name name = name_of_key(record->key);

        if (name == NAME_NONE ? !record->resource->namespaced : workload_survives)
            continue;
        cluster_erase(&world->cluster, record->key);
        if (name != NAME_NONE)
            world->facts.disturbed[name] = true;
        if (name != NAME_NONE && catalog[name].nature == NATURE_JOB &&
            !world->backup.contents.objects[name].running)
            continue;
        map_put(&world->backup.arriving, record->key, record);
        list_add(lost, record);
    }
}

void backup_restore_piecemeal(struct world *world)
{
    int64_t deadline_ms = world->cluster.now_ms + LONGEST_RESTORE_MS;
    OWNED(list_done) struct list lost = {0};

    backup_take(world);
    process_stop(world);
    lose_objects(world, &lost);
    process_restart(world);
    while (lost.count > 0) {
        const struct record *record = list_remove(&lost, world_pick(world, (unsigned)lost.count));
        int64_t pause_ms = world_chance(world, 30) ? 0 : world_pick(world, LONGEST_PAUSE_MS);

        restore_object(world, record->key);
        if (world_chance(world, 5))
            process_restart(world);
        process_run_for(world, MIN(pause_ms, deadline_ms - world->cluster.now_ms));
    }
    check_stored_revisions(world);
}
