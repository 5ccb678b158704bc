/* Random sequences of edits, faults and meddling against the real operator; properties.c and
 * writes.c in simulation/ have what must hold. EVENKEEL_SEED=N replays one sequence and traces it.
 * EVENKEEL_SEQUENCES=N runs that many, from that seed on, without a trace. */
#include "simulation/world.h"
#include "support.h"

#include "evenkeel/base/text.h"

#include <inttypes.h>

/* Some seconds' worth. The sanitizers make a sequence four times as slow. */
#ifdef __SANITIZE_ADDRESS__
#define DEFAULT_SEQUENCES 60
#else
#define DEFAULT_SEQUENCES 250
#endif

#define MOST_EVENTS 16
#define FAILURES_SHOWN 100

/* Longer than any delay that a sequence can build up, and shorter than the Stack's interval, whose
 * safety net would hide a lost wake-up. */
#define PATIENCE_MS (8 * MINUTE_MS)

/* An object that no watch shows is looked up again within this time. */
#define SETTLING_MS (35 * SECOND_MS)

static uint64_t number_from_environment(const char *name, uint64_t if_unset)
{
    const char *text = getenv(name);

    return text_is_empty(text) ? if_unset : strtoull(text, NULL, 10);
}

/* Between two passes, in the middle of an update, or once it has had time to fail. */
static int64_t any_pause_ms(struct world *world)
{
    static const unsigned longest_ms[] = {8, 100, 2000, 5000, 20000};

    return world_pick(world, longest_ms[world_pick(world, ARRAY_SIZE(longest_ms))]);
}

static void live_through_trouble(struct world *world)
{
    events_begin(world);
    process_run_for(world, world_pick(world, 5 * SECOND_MS));
    for (unsigned left = 1 + world_pick(world, MOST_EVENTS); left > 0 && !world_is_finalized(world);
         left--) {
        events_add_one(world);
        process_run_for(world, any_pause_ms(world));
    }
}

static void wait_for_condition(struct world *world, const char *type)
{
    for (int64_t waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms += SETTLING_MS) {
        bool was_true = world_condition_is_true(world, type);

        process_run_for(world, SETTLING_MS);
        if (was_true && world_condition_is_true(world, type))
            return;
    }
}

static void wait_until_converged(struct world *world)
{
    wait_for_condition(world, "Ready");
    check_converged(world);
}

/* With a single attempt, so that the cluster comes to rest after the rollback. */
static void end_with_rollback(struct world *world)
{
    world->facts.settings.max_attempts = 1;
    world->facts.settings.rollback = true;
    events_break_payload(world);
    wait_for_condition(world, "Stalled");
    check_rolled_back(world);
    check_quiet(world);
    check_at_rest(world);
}

static void delete_a_maintained_object(struct world *world)
{
    FOR_EACH_NAME(name)
    {
        if (wants(world_completed(world), name) && catalog[name].nature != NATURE_JOB) {
            world_trace(world, "other: deletes %s", catalog[name].key);
            events_delete_object(world, name);
            return;
        }
    }
}

/* One stage fails for as long as an update and a repair could need. The others go on. */
static void end_with_failing_stage(struct world *world)
{
    enum stage stage = STAGE_LOAD + world_pick(world, STAGE_FINALIZE - STAGE_LOAD);
    const struct edition *completed = world_completed(world);

    faults_make_last(world, stage, PATIENCE_MS);
    if (world_chance(world, 30))
        process_restart(world);
    events_update_payload(world);
    process_run_for(world, SETTLING_MS);
    delete_a_maintained_object(world);
    process_run_for(world, 2 * SETTLING_MS);

    if (stage != STAGE_REPORT)
        check_reported(world);
    if (stage == STAGE_RESOLVE && world->uses_config_map)
        check_cluster_is_at(world, completed);
    if (stage == STAGE_AUDIT || stage == STAGE_REPORT)
        check_cluster_is_at(world, world->facts.desired);
    faults_stop(world);
    wait_until_converged(world);
}

static void end_with_deletion_in_failing_stage(struct world *world)
{
    enum stage stage = world_pick(world, STAGE_COUNT);

    faults_make_last(world, stage, PATIENCE_MS);
    events_delete_stack(world);
    process_run_for(world, 2 * SETTLING_MS);
    if (stage != STAGE_READ && stage != STAGE_REPORT && !world_is_finalized(world))
        require(world, world_status_is_current(world) && !world_condition_is_true(world, "Ready"),
                NAME_NONE, "does not say that its deletion is held up");
    faults_stop(world);
    process_run_for(world, PATIENCE_MS);
    check_deleted(world);
}

/* The backup may be of a pinned Stack, or of an update that is under way. The update afterwards
 * shows that fields can still be dropped, and objects pruned. */
static void end_with_backup_tool(struct world *world)
{
    if (world_chance(world, 25))
        user_pin(world, world_completed(world));
    if (world_chance(world, 50))
        events_update_payload(world);
    process_run_for(world, any_pause_ms(world));
    world->faults.percent = world_chance(world, 50) ? 0 : 10;
    backup_restore_piecemeal(world);
    faults_stop(world);
    wait_until_converged(world);

    world->facts.pinned = NULL;
    events_update_payload(world);
    wait_until_converged(world);
}

/* The snapshot refers to revisions that the operator has since let go of. A watch on Secrets that
 * lists again has it audit them, perhaps before it knows of the restore. */
static void end_with_old_snapshot(struct world *world)
{
    backup_take(world);
    for (unsigned updates = 1 + world_pick(world, 4); updates > 0; updates--) {
        events_update_payload(world);
        process_run_for(world, 5 * SECOND_MS);
    }
    backup_restore_snapshot(world);
    watches_expire(world, 30, SECOND_MS);
    wait_until_converged(world);
}

/* There is room for the ledger and for three revisions. */
static void end_with_quota(struct world *world)
{
    world->cluster.secret_quota = 4;
    for (unsigned updates = 1 + world_pick(world, 3); updates > 0; updates--) {
        events_update_payload(world);
        wait_until_converged(world);
    }
}

/* An update fails while the clock is ahead. Its retry must not wait for the clock to get there. */
static void end_with_corrected_clock(struct world *world)
{
    struct payload payload = world->facts.desired->payload;

    payload.entries[NAME_WEB].present = true;
    payload.entries[NAME_WEB].manifest.flaw = FLAW_NONE;
    payload.entries[NAME_WEB].manifest.content++;
    world->clock_error_ms = 2 * HOUR_MS;
    cluster_set_sick(&world->cluster, NAME_WEB, true);
    user_desire(world, &payload);
    process_run_for(world, 10 * SECOND_MS + any_pause_ms(world));

    world_trace(world, "operator: its clock is corrected");
    world->clock_error_ms = 0;
    cluster_set_sick(&world->cluster, NAME_WEB, false);
    if (world_chance(world, 50))
        process_restart(world);
    wait_until_converged(world);
}

static void run_sequence(struct world *world)
{
    static void (*const endings[])(struct world * world) = {
        end_with_rollback,
        end_with_rollback,
        end_with_failing_stage,
        end_with_failing_stage,
        end_with_backup_tool,
        end_with_backup_tool,
        end_with_deletion_in_failing_stage,
        end_with_old_snapshot,
        end_with_quota,
        end_with_corrected_clock,
        check_quiet,
    };

    live_through_trouble(world);
    events_calm_down(world);
    if (world->facts.settings.deleting) {
        process_run_for(world, PATIENCE_MS);
        check_deleted(world);
        return;
    }
    events_correct_payload(world);
    wait_until_converged(world);
    check_at_rest(world);
    if (!world->violation)
        endings[world_pick(world, ARRAY_SIZE(endings))](world);
}

static void every_sequence_keeps_the_properties(void **state UNUSED)
{
    bool replaying = getenv("EVENKEEL_SEED") && !getenv("EVENKEEL_SEQUENCES");
    uint64_t first = number_from_environment("EVENKEEL_SEED", 1);
    uint64_t count =
        number_from_environment("EVENKEEL_SEQUENCES", replaying ? 1 : DEFAULT_SEQUENCES);
    unsigned failures = 0;

    for (uint64_t seed = first; seed < first + count && failures < FAILURES_SHOWN; seed++) {
        OWNED(world_done) struct world world;

        world_init(&world, seed, replaying);
        run_sequence(&world);
        if (world.violation) {
            print_error("EVENKEEL_SEED=%" PRIu64 ": %s\n", seed, world.violation);
            failures++;
        }
    }
    assert_int_equal(failures, 0);
}

/* The state is a seed. A change to the random events can give it another meaning. */
static void the_sequence_keeps_the_properties(void **state)
{
    OWNED(world_done) struct world world;

    world_init(&world, *(const uint64_t *)*state, false);
    run_sequence(&world);
    assert_string_equal(text_or(world.violation, "none"), "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_sequence_keeps_the_properties),
        {"a retry looks again at an object that was another's", the_sequence_keeps_the_properties,
         .initial_state = &(uint64_t){1838}},
        {"an edit after a restore may reach the same generation", the_sequence_keeps_the_properties,
         .initial_state = &(uint64_t){4191}},
        {"a ledger that could not be read at first is still awaited",
         the_sequence_keeps_the_properties, .initial_state = &(uint64_t){5499}},
    };

    if (getenv("EVENKEEL_SEED"))
        cmocka_set_test_filter("every_sequence*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
