/* What must hold of the status, of the operator's pace, and of a cluster that has come to rest.
 * Like those of writes.c, these never judge by what the operator holds in memory. */
#include "world.h"

#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"

/* Several times what the longest honest run takes: a preflight, then three actions of four waves,
 * with retries. */
#define IMMEDIATE_PASS_LIMIT 100

/* After each event there may be a burst, and then one pass or request in this time. */
#define PASS_BURST 300
#define PASS_EVERY_MS 200
#define REQUEST_BURST 1000
#define REQUEST_EVERY_MS 100

#define INTERVAL_MS (10 * MINUTE_MS)
#define DISCOVERY_MS (10 * SECOND_MS)
#define POLL_MS (15 * SECOND_MS)
#define REQUESTS_PER_INTERVAL (4 * NAME_COUNT)

void require(struct world *world, bool holds, enum name name, const char *complaint)
{
    const char *subject = name == NAME_NONE ? "the Stack" : catalog[name].key;

    if (holds || world->violation)
        return;
    world_trace(world, "VIOLATION: %s %s", subject, complaint);
    world->violation = text_format("%s %s", subject, complaint);
}

bool wants(const struct edition *edition, enum name name)
{
    return edition && edition->payload.entries[name].present;
}

bool newest_is(const struct world *world, enum history_state state)
{
    return history_newest_is(&world->committed->history, state);
}

static bool spend(struct allowance *allowance, int64_t now_ms, int64_t burst, int64_t every_ms)
{
    allowance->full_ms = MAX(allowance->full_ms, now_ms) + every_ms;
    return allowance->full_ms - now_ms <= burst * every_ms;
}

void check_pace_of_passes(struct world *world)
{
    require(world, world->immediate_passes < IMMEDIATE_PASS_LIMIT, NAME_NONE,
            "asks for one immediate pass after another");
    require(world, spend(&world->passes, world->cluster.now_ms, PASS_BURST, PASS_EVERY_MS),
            NAME_NONE, "is in a busy loop of passes");
}

void check_pace_of_requests(struct world *world)
{
    require(world, spend(&world->requests, world->cluster.now_ms, REQUEST_BURST, REQUEST_EVERY_MS),
            NAME_NONE, "is in a busy loop of requests");
}

/* A rollback leaves protected kinds as the failed revision made them, and Jobs with their logs. */
static bool is_left_by_rollback(const struct world *world, enum name name)
{
    return newest_is(world, HISTORY_ROLLED_BACK) &&
           (catalog[name].nature == NATURE_PROTECTED || catalog[name].nature == NATURE_JOB);
}

/* A prune annotation that someone else has added is none of the manifest's business. */
static bool is_in_place(const struct world *world, enum name name, struct manifest manifest)
{
    const struct object *object = &world->cluster.stored.objects[name];

    if (catalog[name].nature == NATURE_JOB)
        return (world->cluster.stored.job_successes[name] >> manifest.content & 1) != 0;
    if (manifest.prune == PRUNE_UNSET && object->protected_by_other)
        manifest.prune = object->manifest.prune;
    return object->exists && (manifest_equal(&object->manifest, &manifest) || object->held ||
                              is_left_by_rollback(world, name));
}

static void check_wanted(struct world *world, enum name name, const struct manifest *manifest)
{
    const struct object *object = &world->cluster.stored.objects[name];

    if (catalog[name].nature == NATURE_JOB) {
        require(world, is_in_place(world, name, *manifest), name, "has never succeeded");
        return;
    }
    require(world, object->exists, name, "is wanted, and is missing");
    if (object->held)
        return;
    require(world, object->owner == OWNER_US && object->labelled, name, "lacks its marks");
    require(world, is_in_place(world, name, *manifest), name, "differs from its manifest");
}

void check_cluster_is_at(struct world *world, const struct edition *edition)
{
    FOR_EACH_NAME (name) {
        const struct object *object = &world->cluster.stored.objects[name];

        if (wants(edition, name))
            check_wanted(world, name, &edition->payload.entries[name].manifest);
        else if (object->owner == OWNER_US && !world->facts.may_be_orphan[name])
            require(world, object->held || is_left_by_rollback(world, name), name,
                    "is not wanted, and was neither deleted nor released");
    }
}

void check_converged(struct world *world)
{
    require(world, world_condition_is_true(world, "Ready"), NAME_NONE, "does not become Ready");
    require(world, world_completed(world) == world_goal(world), NAME_NONE,
            "is Ready at another revision than the desired one");
    check_cluster_is_at(world, world_goal(world));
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
    require(world, world_is_finalized(world), NAME_NONE, "is never finalized");
    FOR_EACH_NAME (name)
        require(world,
                world->cluster.stored.objects[name].owner != OWNER_US ||
                    world->facts.may_be_orphan[name],
                name, "still names the deleted Stack");
    MAP_FOREACH (slot, &world->cluster.stored.records)
        require(world,
                world->facts.state_may_stay || !text_starts_with(slot->key, STATE_KEY_PREFIX),
                NAME_NONE, "is gone, and has left a Secret behind");
}

/* An interval may verify each object once, and read the Stack, its sources and its state. An object
 * that no watch shows as the Stack's has to be polled, and so has a wanted kind that is not served.
 */
static unsigned requests_allowed_at_rest(const struct world *world)
{
    unsigned allowed = REQUESTS_PER_INTERVAL;

    FOR_EACH_NAME (name) {
        const struct object *object = &world->cluster.stored.objects[name];

        if (object->held && !(object->labelled && object->owner == OWNER_US))
            allowed += INTERVAL_MS / POLL_MS + 1;
    }
    if (wants(world->facts.desired, NAME_WIDGET) && !cluster_supports(&world->cluster, NAME_WIDGET))
        allowed += 2 * (INTERVAL_MS / DISCOVERY_MS + 1);
    return allowed;
}

void check_quiet(struct world *world)
{
    /* A Secret that a crash has left is deleted only once it cannot be part of a restore. */
    process_run_for(world, timing_ms(TIMING_STATE_WAIT));

    size_t changes = world->cluster.journal.count;
    unsigned events = world->events_sent;
    unsigned requests = world->faults.requests;

    world_trace(world, "cluster: is left alone for an interval");
    process_run_for(world, INTERVAL_MS);
    require(world, world->cluster.journal.count == changes, NAME_NONE, "changes something at rest");
    require(world, world->events_sent == events, NAME_NONE, "sends an Event at rest");
    require(world, world->faults.requests - requests <= requests_allowed_at_rest(world), NAME_NONE,
            "keeps sending requests at rest");
}

/* A restart has every object applied again, and so shows what only the caches were hiding. */
void check_at_rest(struct world *world)
{
    const struct contents before = world->cluster.stored;
    bool was_ready = world_condition_is_true(world, "Ready");

    process_restart(world);
    process_run_for(world, 10 * SECOND_MS);
    FOR_EACH_NAME (name)
        require(world, world->cluster.stored.objects[name].version == before.objects[name].version,
                name, "is changed after a restart, though the Stack was at rest");
    require(world, world_condition_is_true(world, "Ready") == was_ready, NAME_NONE,
            "changes its mind about Ready after a restart");
}

/* A watch may not have shown yet what others have done, so only the operator's own work counts. */
void check_written_status(struct world *world)
{
    const cJSON *stack = cluster_get(&world->cluster, STACK_KEY);
    const struct edition *completed = world_completed(world);

    if (!world_condition_is_true(world, "Ready") || world->process.is_unaware_of_restore)
        return;
    require(world,
            completed && !newest_is(world, HISTORY_PARTIAL) &&
                text_equal(json_string(stack, "status.desired.digest"), completed->digest.text),
            NAME_NONE, "says Ready for a revision that the committed ledger has not completed");
    if (!completed)
        return;
    require(world, (world->facts.desired_in_generation & completed->bit) != 0, NAME_NONE,
            "says Ready for a revision that its generation does not ask for");
    FOR_EACH_NAME (name)
        if (wants(completed, name) && !world->facts.disturbed[name])
            require(world, is_in_place(world, name, completed->payload.entries[name].manifest),
                    name, "is not in place, and the Stack says Ready");
}

/* For a Stack that has had time to report, while a stage keeps failing. */
void check_reported(struct world *world)
{
    const struct edition *desired = world->facts.desired;

    require(world, world_status_is_current(world), NAME_NONE,
            "has no status for its generation while a stage keeps failing");
    if (!world_condition_is_true(world, "Ready"))
        return;
    FOR_EACH_NAME (name)
        if (wants(desired, name))
            require(world, is_in_place(world, name, desired->payload.entries[name].manifest), name,
                    "is not in place, and the Stack stays Ready");
}
