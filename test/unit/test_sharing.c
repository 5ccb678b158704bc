/* How slots, passes and retries are shared between namespaces and their Stacks. */
#include "support.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/list.h"
#include "evenkeel/base/thread.h"
#include "evenkeel/runtime/controller.h"
#include "evenkeel/runtime/fair_queue.h"
#include "evenkeel/runtime/limiter.h"
#include "evenkeel/runtime/pool.h"

DEFINE_OWNED(struct workqueue, workqueue_free)
DEFINE_OWNED_VALUE(fair_queue_done)
DEFINE_OWNED_VALUE(limiter_done)

/* Each item is the name of its tenant. */
static void add_items(struct fair_queue *queue, char *tenant, size_t count)
{
    while (count-- > 0)
        fair_queue_add(queue, tenant, tenant);
}

static size_t take_all(struct fair_queue *queue)
{
    size_t count = 0;

    while (fair_queue_take(queue))
        count++;
    return count;
}

static void namespaces_take_turns_and_so_do_their_tenants(void **state UNUSED)
{
    OWNED(fair_queue_done) struct fair_queue queue = {.limits = {1, 1, 1}};
    const char *const expected[] = {"a/1", "b/1", "a/2", "b/1", "a/1", "a/2", "a/1"};

    add_items(&queue, "a/1", 3);
    add_items(&queue, "a/2", 2);
    add_items(&queue, "b/1", 2);
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
        assert_string_equal(fair_queue_take(&queue), expected[i]);
        assert_false(fair_queue_can_take(&queue));
        fair_queue_finish(&queue, expected[i], false);
    }
    assert_int_equal(map_count(&queue.namespaces), 0);
}

static void slots_are_kept_for_those_who_have_none(void **state UNUSED)
{
    OWNED(fair_queue_done) struct fair_queue queue = {.limits = {4, 5, 6}};

    add_items(&queue, "a/1", 10);
    assert_int_equal(take_all(&queue), 4);
    add_items(&queue, "a/2", 10);
    add_items(&queue, "a/3", 10);
    assert_int_equal(take_all(&queue), 1);
    add_items(&queue, "b/1", 10);
    add_items(&queue, "c/1", 10);
    assert_int_equal(take_all(&queue), 1);

    fair_queue_finish(&queue, "a/1", false);
    assert_string_equal(fair_queue_take(&queue), "c/1");
}

static void a_free_slot_goes_to_the_namespace_that_holds_the_fewest(void **state UNUSED)
{
    OWNED(fair_queue_done) struct fair_queue queue = {.limits = {6, 6, 6}};

    add_items(&queue, "a/1", 10);
    assert_int_equal(take_all(&queue), 6);
    add_items(&queue, "b/1", 10);
    for (int i = 0; i < 3; i++) {
        fair_queue_finish(&queue, "a/1", false);
        assert_string_equal(fair_queue_take(&queue), "b/1");
    }
    fair_queue_finish(&queue, "a/1", false);
    assert_string_equal(fair_queue_take(&queue), "a/1");
}

static size_t stall_all(struct fair_queue *queue)
{
    size_t count = 0;

    for (const char *tenant; (tenant = fair_queue_take(queue)) && fair_queue_stall(queue, tenant);)
        count++;
    return count;
}

static void one_namespace_cannot_use_up_the_room_for_stalled_items(void **state UNUSED)
{
    OWNED(fair_queue_done) struct fair_queue queue = {.limits = {4, 4, 16}};

    add_items(&queue, "a/1", 1000);
    assert_int_equal(stall_all(&queue), 64);
    add_items(&queue, "b/1", 1000);
    assert_int_equal(stall_all(&queue), 48);
    add_items(&queue, "c/1", 1000);
    assert_int_equal(take_all(&queue), 4);
}

static void at_the_limit_a_stalled_item_keeps_its_slot(void **state UNUSED)
{
    OWNED(fair_queue_done) struct fair_queue queue = {.limits = {1, 1, 1}};
    OWNED(list_free_all) struct list tenants = {0};

    for (int i = 0; i < 1000; i++) {
        list_add(&tenants, text_format("%d/app", i));
        add_items(&queue, tenants.items[i], 1);
    }
    assert_int_equal(stall_all(&queue), FAIR_QUEUE_STALLED_LIMIT);
    assert_false(fair_queue_can_take(&queue));
}

static void the_work_queue_has_namespaces_take_turns_after_the_urgent_keys(void **state UNUSED)
{
    OWNED(workqueue_free) struct workqueue *queue = workqueue_new("test", clock_steady_ms);
    const char *const added[] = {"a/1", "a/2", "a/3", "a/4", "b/1", "b/2"};
    const char *const expected[] = {"a/3", "a/1", "b/1", "a/2", "b/2", "a/4"};

    for (size_t i = 0; i < ARRAY_SIZE(added); i++)
        workqueue_add(queue, added[i]);
    workqueue_add_urgent(queue, "a/3");
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
        assert_string_equal(workqueue_take(queue), expected[i]);
        workqueue_finish(queue, expected[i]);
    }
}

static void one_namespace_cannot_use_up_the_retries(void **state UNUSED)
{
    OWNED(limiter_done) struct limiter limiter = {0};

    for (int retry = 0; retry < 1000; retry++)
        limiter_delay_ms(&limiter, "a/app", 1);
    assert_int_equal(limiter_delay_ms(&limiter, "b/app", 1), 5);
}

static void the_retries_of_an_outage_are_soon_forgotten(void **state UNUSED)
{
    OWNED(limiter_done) struct limiter limiter = {0};

    for (int retry = 0; retry < 40000; retry++)
        limiter_delay_ms(&limiter, "a/app", 1);
    assert_int_equal(limiter_delay_ms(&limiter, "a/other", 20 * SECOND_MS), 5);
}

/* Work that ends only when the test lets it, except in the namespace "quick". */
struct hold {
    enum wait_length length;
    sem_t held, released, quick_done;
    _Atomic int started;
};

static void hold_init(struct hold *hold, enum wait_length length)
{
    *hold = (struct hold){.length = length};
    sem_init(&hold->held, 0, 0);
    sem_init(&hold->released, 0, 0);
    sem_init(&hold->quick_done, 0, 0);
}

static void await_posts(sem_t *semaphore, int count)
{
    while (count-- > 0)
        assert_true(thread_take_by(semaphore, clock_steady_ms() + MINUTE_MS));
}

static void run_held(void *context)
{
    struct hold *hold = context;

    if (text_starts_with(thread_tenant(), "quick/")) {
        sem_post(&hold->quick_done);
        return;
    }
    hold->started++;
    thread_announce_wait(hold->length);
    sem_post(&hold->held);
    sem_wait(&hold->released);
    sem_post(&hold->released);
}

static void a_pool_that_one_tenant_has_filled_runs_another_tenants_task(void **state UNUSED)
{
    struct pool *pool = pool_new(4);
    struct hold hold;

    hold_init(&hold, WAIT_LONG);
    thread_set_tenant("slow/app");
    for (int i = 0; i < 50; i++)
        pool_submit(pool, run_held, &hold);
    await_posts(&hold.held, 4);

    thread_set_tenant("quick/app");
    pool_submit(pool, run_held, &hold);
    thread_set_tenant(NULL);
    await_posts(&hold.quick_done, 1);
    assert_int_equal(hold.started, 4);

    sem_post(&hold.released);
    pool_free(pool);
    assert_int_equal(hold.started, 50);
}

static struct error *held_pass(void *hold, const char *key UNUSED, int64_t *come_back_ms)
{
    *come_back_ms = NEVER_MS;
    run_held(hold);
    return NULL;
}

/* Two workers meet 1,000 keys of one namespace whose passes all wait, and then one of another. */
static void assert_passes_that_wait(enum wait_length length, int expected)
{
    OWNED(workqueue_free) struct workqueue *queue = workqueue_new("test", clock_steady_ms);
    struct hold hold;

    hold_init(&hold, length);
    for (int i = 0; i < 1000; i++) {
        OWNED(free) char *key = text_format("slow/%d", i);

        workqueue_add(queue, key);
    }

    struct controller *controller = controller_start(queue, 2, held_pass, &hold);
    await_posts(&hold.held, expected);
    workqueue_add(queue, "quick/app");
    await_posts(&hold.quick_done, 1);

    /* The second worker may have taken a key just before the first one's pass stalled. */
    assert_in_range(hold.started, expected, expected + (length == WAIT_STALLED));

    sem_post(&hold.released);
    await_posts(&hold.held, 1000 - expected);
    controller_stop(controller);
}

static void passes_that_get_answers_free_their_workers_but_do_not_multiply(void **state UNUSED)
{
    assert_passes_that_wait(WAIT_LONG, 2);
}

static void stalled_passes_make_room_up_to_their_namespaces_limit(void **state UNUSED)
{
    assert_passes_that_wait(WAIT_STALLED, 64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(namespaces_take_turns_and_so_do_their_tenants),
        cmocka_unit_test(slots_are_kept_for_those_who_have_none),
        cmocka_unit_test(a_free_slot_goes_to_the_namespace_that_holds_the_fewest),
        cmocka_unit_test(one_namespace_cannot_use_up_the_room_for_stalled_items),
        cmocka_unit_test(at_the_limit_a_stalled_item_keeps_its_slot),
        cmocka_unit_test(the_work_queue_has_namespaces_take_turns_after_the_urgent_keys),
        cmocka_unit_test(one_namespace_cannot_use_up_the_retries),
        cmocka_unit_test(the_retries_of_an_outage_are_soon_forgotten),
        cmocka_unit_test(a_pool_that_one_tenant_has_filled_runs_another_tenants_task),
        cmocka_unit_test(passes_that_get_answers_free_their_workers_but_do_not_multiply),
        cmocka_unit_test(stalled_passes_make_room_up_to_their_namespaces_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
