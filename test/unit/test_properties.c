/* Random sequences of edits, faults and meddling against the real operator; properties.c and
 * writes.c in simulation/ have what must hold. EVENKEEL_SEED=N replays one sequence and traces it.
 * EVENKEEL_SEQUENCES=N runs that many, from that seed on, without a trace. */
#include "simulation/world.h"
#include "support.h"

#include <inttypes.h>

/* Some seconds' worth. The sanitizers make a sequence four times as slow. */
#ifdef __SANITIZE_ADDRESS__
#define DEFAULT_SEQUENCES 100
#else
#define DEFAULT_SEQUENCES 500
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

/* With a single attempt, so that the cluster comes to rest after the rollback. */
static void end_with_rollback(struct world *world)
{
    world->facts.settings.max_attempts = 1;
    world->facts.settings.rollback = true;
    events_break_payload(world);
    wait_for_condition(world, "Stalled");
    check_rolled_back(world);
    check_at_rest(world);
}

static void run_sequence(struct world *world)
{
    live_through_trouble(world);
    events_calm_down(world);
    if (world->facts.settings.deleting) {
        process_run_for(world, PATIENCE_MS);
        check_deleted(world);
        return;
    }
    events_correct_payload(world);
    wait_for_condition(world, "Ready");
    check_converged(world);
    check_at_rest(world);
    if (world->violation)
        return;
    if (world_chance(world, 25))
        end_with_rollback(world);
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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_sequence_keeps_the_properties)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
