/* Each kind of fault at each request of a Stack's whole life, against the real operator. Every
 * property of the simulation has to hold throughout, and each phase has to end as it does with no
 * fault. It runs a sample, or all of the matrix with EVENKEEL_FAULT=all.
 * EVENKEEL_FAULT=KIND:REQUEST replays one life and traces it. */
#include "simulation/world.h"
#include "support.h"

/* Longer than the delays that two faults in a row can cause, and shorter than the Stack's interval,
 * whose safety net would hide a lost wake-up. A crash can cost a minute, since a Stack with
 * a finalizer and no status looks like one from a backup, and waits for its state. */
#define PATIENCE_MS (150 * SECOND_MS)
#define STEP_MS 500

static const struct payload first = {
    .entries =
        {
            [NAME_SETTINGS] = {true, .action = 0, {.content = 1}},
            [NAME_FLAGS] = {true, .action = 1, {.content = 1}},
            [NAME_WEB] = {true, .action = 1, {.content = 1}},
        },
};

/* It changes one object, replaces one and prunes one. */
static const struct payload second = {
    .entries =
        {
            [NAME_SETTINGS] = {true, .action = 0, {.content = 2}},
            [NAME_FLAGS] = {true, .action = 1, {.content = 1, .shape = 1}},
        },
};

/* It changes one object and adds one, which fails. */
static const struct payload broken = {
    .entries =
        {
            [NAME_SETTINGS] = {true, .action = 0, {.content = 3}},
            [NAME_FLAGS] = {true, .action = 1, {.content = 1, .shape = 1}},
            [NAME_WORKER] = {true, .action = 2, {.flaw = FLAW_CRASHES}},
        },
};

static bool is_ready(const struct world *world)
{
    return world_condition_is_true(world, "Ready") &&
           world_completed(world) == world->facts.desired && !world->facts.disturbed[NAME_SETTINGS];
}

static bool is_pruned(const struct world *world)
{
    return is_ready(world) && !world->cluster.stored.objects[NAME_WEB].exists;
}

static bool is_stalled(const struct world *world)
{
    return world_condition_is_true(world, "Stalled");
}

static void run_until(struct world *world, bool (*has_happened)(const struct world *world))
{
    for (int64_t waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms += STEP_MS) {
        process_run_for(world, STEP_MS);
        if (has_happened(world))
            return;
    }
}

/* `expected` has the state and the number of attempts of each entry, newest first. */
static void check_history(struct world *world, const char *expected)
{
    const cJSON *stack = cluster_get(&world->cluster, STACK_KEY);
    OWNED(buffer_done) struct buffer shown = {0};
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, json_get(stack, "status.history"))
        buffer_printf(&shown, "%s%s %d", shown.length > 0 ? ", " : "", json_string(entry, "state"),
                      (int)json_integer(entry, "attempts", 0));
    require(world, text_equal(buffer_text(&shown), expected), NAME_NONE,
            "shows another history than it does with no fault");
}

static void begin_life(struct world *world)
{
    world->uses_config_map = true;
    world->facts.settings = (struct settings){.rollback = true, .max_attempts = 1};
    process_restart(world);
    user_desire(world, &first);
}

static void live_a_whole_life(struct world *world)
{
    begin_life(world);
    run_until(world, is_ready);
    check_converged(world);

    events_delete_object(world, NAME_SETTINGS);
    run_until(world, is_ready);
    check_converged(world);

    user_desire(world, &second);
    run_until(world, is_pruned);
    check_converged(world);
    check_history(world, "Completed 1, Completed 1");

    user_desire(world, &broken);
    run_until(world, is_stalled);
    check_rolled_back(world);
    check_history(world, "RolledBack 1, Completed 1, Completed 1");

    events_delete_stack(world);
    run_until(world, world_is_finalized);
    check_deleted(world);
    FOR_EACH_NAME(name)
    require(world, !world->cluster.stored.objects[name].exists, name, "outlives the Stack");
}

/* Returns how often the fault struck, or -1 if a property failed. */
static int live_with_fault(enum fault fault, unsigned request, bool tracing)
{
    OWNED(world_done) struct world world;

    world_init(&world, 1, tracing);
    world.faults.planned.fault = fault;
    world.faults.planned.number = request;
    live_a_whole_life(&world);
    if (!world.violation)
        return (int)world.faults.planned.hits;
    print_error("EVENKEEL_FAULT=%d:%u (%s at %s): %s\n", fault, request, fault_names[fault],
                text_or(world.faults.planned.target, "no request"), world.violation);
    return -1;
}

/* The life with no fault has to reach every stage, or the matrix would prove too little. */
static void list_sorts_of_requests(struct list *sorts)
{
    OWNED(world_done) struct world world;

    world_init(&world, 1, false);
    world.faults.sorts = sorts;
    live_a_whole_life(&world);
    assert_string_equal(text_or(world.violation, "none"), "none");
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        assert_true(world.faults.stages_seen[stage]);
}

/* Every fault strikes the first request of each sort, and every request meets one fault. */
static bool is_in_sample(enum fault fault, const struct list *sorts, unsigned index)
{
    if (index % (FAULT_COUNT - 1) == fault - 1)
        return true;
    for (unsigned earlier = 0; earlier < index; earlier++)
        if (text_equal(sorts->items[earlier], sorts->items[index]))
            return false;
    return true;
}

static void the_fault_is_survived(void **state)
{
    enum fault fault = *(const enum fault *)*state;
    bool runs_all = text_equal(getenv("EVENKEEL_FAULT"), "all");
    struct list sorts = {0};
    unsigned lives = 0;
    unsigned failures = 0;
    unsigned struck = 0;

    list_sorts_of_requests(&sorts);
    for (unsigned index = 0; index < sorts.count; index++) {
        if (!runs_all && !is_in_sample(fault, &sorts, index))
            continue;

        int hits = live_with_fault(fault, index + 1, false);
        lives++;
        failures += hits < 0;
        struck += hits > 0;
    }
    print_message("%u of %zu requests\n", lives, sorts.count);
    list_free_all(&sorts);
    assert_int_equal(failures, 0);
    assert_in_range(struck, fault == FAULT_NOT_FOUND ? lives / 4 : lives, lives);
}

static bool survives_failing_stage(enum stage stage, enum fault fault)
{
    OWNED(world_done) struct world world;

    world_init(&world, 1, false);
    world.faults.lasting[stage].fault = fault;
    world.faults.lasting[stage].until_ms = NEVER_MS;
    begin_life(&world);
    process_run_for(&world, PATIENCE_MS);
    if (stage != STAGE_READ && stage != STAGE_REPORT)
        check_reported(&world);
    faults_stop(&world);
    run_until(&world, is_ready);
    check_converged(&world);
    if (world.violation)
        print_error("%s in the %s stage: %s\n", fault_names[fault], stage_names[stage],
                    world.violation);
    return !world.violation;
}

static void a_new_stack_reports_while_a_stage_keeps_failing(void **state UNUSED)
{
    unsigned failures = 0;

    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        for (enum fault fault = FAULT_CONFLICT; fault <= FAULT_LOST_REQUEST; fault++)
            failures += !survives_failing_stage(stage, fault);
    assert_int_equal(failures, 0);
}

static void a_repair_and_a_dry_run_of_one_object_both_back_off(void **state UNUSED)
{
    OWNED(world_done) struct world world;

    world_init(&world, 1, false);
    begin_life(&world);
    run_until(&world, is_ready);
    world.faults.lasting[STAGE_EXECUTE].fault = FAULT_CONFLICT;
    world.faults.lasting[STAGE_EXECUTE].until_ms = NEVER_MS;
    events_delete_object(&world, NAME_SETTINGS);
    user_desire(&world, &second);
    process_run_for(&world, 10 * SECOND_MS);
    faults_stop(&world);
    run_until(&world, is_pruned);
    check_converged(&world);
    assert_string_equal(text_or(world.violation, "none"), "none");
}

static void orphan_releases_an_object_whose_deletes_were_refused(void **state UNUSED)
{
    OWNED(world_done) struct world world;

    world_init(&world, 1, false);
    begin_life(&world);
    run_until(&world, is_ready);
    world.cluster.refuses[NAME_WEB] = true;
    events_delete_stack(&world);
    process_run_for(&world, 10 * SECOND_MS);

    world.cluster.refuses[NAME_WEB] = false;
    world.facts.settings.deletion_policy = DELETION_ORPHAN;
    user_apply_settings(&world);
    run_until(&world, world_is_finalized);
    check_deleted(&world);
    require(&world, world.cluster.stored.objects[NAME_WEB].exists, NAME_WEB, "was not kept");
    assert_string_equal(text_or(world.violation, "none"), "none");
}

static int replay(const char *which)
{
    char *rest = NULL;
    enum fault fault = strtoul(which, &rest, 10) % FAULT_COUNT;

    return live_with_fault(fault, (unsigned)strtoul(rest + (*rest == ':'), NULL, 10), true) < 0;
}

int main(void)
{
    static enum fault faults[FAULT_COUNT - 1];
    struct CMUnitTest passing_faults[FAULT_COUNT - 1];
    const struct CMUnitTest lasting_faults[] = {
        cmocka_unit_test(a_new_stack_reports_while_a_stage_keeps_failing),
        cmocka_unit_test(a_repair_and_a_dry_run_of_one_object_both_back_off),
        cmocka_unit_test(orphan_releases_an_object_whose_deletes_were_refused),
    };
    const char *which = getenv("EVENKEEL_FAULT");

    if (which && !text_equal(which, "all"))
        return replay(which);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        faults[i] = FAULT_NONE + 1 + i;
        passing_faults[i] = (struct CMUnitTest){fault_names[faults[i]], the_fault_is_survived,
                                                .initial_state = &faults[i]};
    }

    int failures = cmocka_run_group_tests(lasting_faults, NULL, NULL);
    return failures + cmocka_run_group_tests(passing_faults, NULL, NULL);
}
