/* The work queue, its schedule and its limiter, against client-go's rules. */
#include "support.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/runtime/limiter.h"
#include "evenkeel/runtime/schedule.h"
#include "evenkeel/runtime/workqueue.h"

#include <pthread.h>

DEFINE_OWNED(struct workqueue, workqueue_free)
DEFINE_OWNED_VALUE(schedule_done)
DEFINE_OWNED_VALUE(limiter_done)

static int64_t test_time_ms = 1;

static int64_t test_clock_ms(void)
{
    return test_time_ms;
}

/* The depth is checked first, since taking from an empty queue would wait for ever. */
static const char *take_expecting(struct workqueue *queue, const char *expected)
{
    assert_true(workqueue_depth(queue) > 0);

    const char *key = workqueue_take(queue);
    assert_string_equal(key, expected);
    return key;
}

static void keys_wait_once_and_in_order(void **state UNUSED)
{
    OWNED(workqueue_free) struct workqueue *queue = workqueue_new("test", test_clock_ms);

    workqueue_add(queue, "b");
    workqueue_add(queue, "a");
    workqueue_add(queue, "b");
    workqueue_finish(queue, take_expecting(queue, "b"));
    workqueue_finish(queue, take_expecting(queue, "a"));
    assert_int_equal(workqueue_depth(queue), 0);
}

static void a_key_added_while_worked_on_goes_round_once_more(void **state UNUSED)
{
    OWNED(workqueue_free) struct workqueue *queue = workqueue_new("test", test_clock_ms);

    workqueue_add(queue, "a");
    const char *key = take_expecting(queue, "a");
    workqueue_add(queue, "a");
    workqueue_add(queue, "a");
    assert_int_equal(workqueue_depth(queue), 0);

    workqueue_finish(queue, key);
    workqueue_finish(queue, take_expecting(queue, "a"));
    assert_int_equal(workqueue_depth(queue), 0);
}

static void a_delay_that_ends_during_work_gives_no_second_worker_the_key(void **state UNUSED)
{
    OWNED(workqueue_free) struct workqueue *queue = workqueue_new("test", test_clock_ms);

    workqueue_add_after(queue, "a", 0);
    const char *key = take_expecting(queue, "a");
    workqueue_add_after(queue, "a", 10);
    test_time_ms += 10;
    assert_int_equal(workqueue_depth(queue), 0);
    workqueue_finish(queue, key);
    assert_int_equal(workqueue_depth(queue), 1);
}

static void the_earliest_delay_wins(void **state UNUSED)
{
    OWNED(workqueue_free) struct workqueue *queue = workqueue_new("test", test_clock_ms);

    workqueue_add_after(queue, "a", 500);
    workqueue_add_after(queue, "a", 100);
    workqueue_add_after(queue, "a", 300);
    test_time_ms += 99;
    assert_int_equal(workqueue_depth(queue), 0);
    test_time_ms += 1;
    workqueue_finish(queue, take_expecting(queue, "a"));
    test_time_ms += HOUR_MS;
    assert_int_equal(workqueue_depth(queue), 0);
}

static void *take_one(void *queue)
{
    return text_copy(workqueue_take(queue));
}

static char *result_of(pthread_t worker)
{
    void *key = NULL;

    assert_int_equal(pthread_join(worker, &key), 0);
    return key;
}

static void a_waiting_worker_wakes_for_a_delayed_key(void **state UNUSED)
{
    OWNED(workqueue_free) struct workqueue *queue = workqueue_new("test", clock_steady_ms);
    pthread_t worker;

    assert_int_equal(pthread_create(&worker, NULL, take_one, queue), 0);
    workqueue_add_after(queue, "late", HOUR_MS);
    workqueue_add_after(queue, "soon", 20);
    assert_text(result_of(worker), "soon");
}

static void shutting_down_releases_a_waiting_worker(void **state UNUSED)
{
    OWNED(workqueue_free) struct workqueue *queue = workqueue_new("test", clock_steady_ms);
    pthread_t worker;

    assert_int_equal(pthread_create(&worker, NULL, take_one, queue), 0);
    workqueue_shut_down(queue);
    assert_null(result_of(worker));
}

static void the_schedule_hands_keys_over_by_time(void **state UNUSED)
{
    enum {
        KEYS = 101,
        STRIDE = 37
    };
    OWNED(schedule_done) struct schedule schedule = {0};

    /* Each key is added late first, and then moved forward, both in a scrambled order. */
    for (int i = 0; i < 2 * KEYS; i++) {
        int due_ms = i * STRIDE % KEYS;
        OWNED(free) char *key = text_format("%d", due_ms);

        schedule_add(&schedule, key, i < KEYS ? KEYS + i : due_ms);
    }
    for (int due_ms = 0; due_ms < KEYS; due_ms++) {
        OWNED(free) char *key = text_format("%d", due_ms);

        assert_int_equal(schedule_next_ms(&schedule), due_ms);
        assert_text(schedule_pop(&schedule), key);
    }
    assert_int_equal(schedule_next_ms(&schedule), NEVER_MS);
}

static void retries_double_from_5_ms_to_1000_s(void **state UNUSED)
{
    OWNED(limiter_done) struct limiter limiter = {0};
    int64_t expected_ms = 5;

    for (int retry = 0; retry < 80; retry++) {
        assert_int_equal(limiter_delay_ms(&limiter, "a", 1), expected_ms);
        expected_ms = MIN(2 * expected_ms, 1000 * SECOND_MS);
    }
    assert_int_equal(limiter_delay_ms(&limiter, "b", 1), 5);
    limiter_forget(&limiter, "a");
    assert_int_equal(limiter_delay_ms(&limiter, "a", 1), 5);
}

static int64_t first_delay_ms(struct limiter *limiter, int64_t now_ms)
{
    limiter_forget(limiter, "key");
    return limiter_delay_ms(limiter, "key", now_ms);
}

static void all_keys_share_ten_retries_a_second_after_a_burst_of_100(void **state UNUSED)
{
    OWNED(limiter_done) struct limiter limiter = {0};

    for (int64_t now_ms = HOUR_MS; now_ms <= 2 * HOUR_MS; now_ms += HOUR_MS) {
        for (int retry = 0; retry < 100; retry++)
            assert_int_equal(first_delay_ms(&limiter, now_ms), 5);
        assert_int_equal(first_delay_ms(&limiter, now_ms), 100);
        assert_int_equal(first_delay_ms(&limiter, now_ms), 200);
    }
}

static void an_urgent_key_goes_first_but_never_to_two_workers(void **state UNUSED)
{
    OWNED(workqueue_free) struct workqueue *queue = workqueue_new("test", test_clock_ms);

    workqueue_add(queue, "a");
    workqueue_add(queue, "b");
    workqueue_add(queue, "c");
    workqueue_add_urgent(queue, "c");
    assert_string_equal(workqueue_take(queue), "c");
    workqueue_add_urgent(queue, "c");
    assert_string_equal(workqueue_take(queue), "a");
    workqueue_finish(queue, "c");
    assert_string_equal(workqueue_take_urgent(queue), "c");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_urgent_key_goes_first_but_never_to_two_workers),
        cmocka_unit_test(keys_wait_once_and_in_order),
        cmocka_unit_test(a_key_added_while_worked_on_goes_round_once_more),
        cmocka_unit_test(a_delay_that_ends_during_work_gives_no_second_worker_the_key),
        cmocka_unit_test(the_earliest_delay_wins),
        cmocka_unit_test(a_waiting_worker_wakes_for_a_delayed_key),
        cmocka_unit_test(shutting_down_releases_a_waiting_worker),
        cmocka_unit_test(the_schedule_hands_keys_over_by_time),
        cmocka_unit_test(retries_double_from_5_ms_to_1000_s),
        cmocka_unit_test(all_keys_share_ten_retries_a_second_after_a_burst_of_100),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
