/* How the requests in flight are shared between namespaces and their Stacks. */
#include "support.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/list.h"
#include "evenkeel/kube/window.h"

DEFINE_OWNED_VALUE(window_done)

#define SLOW_MS (5 * SECOND_MS)

struct sender {
    struct window_batch batch;
    struct list places;
};

static int64_t now_ms = HOUR_MS;

static void send_admitted(struct window_share *share)
{
    for (struct window_place *place; (place = window_admit(share, now_ms));)
        list_add(&((struct sender *)place->batch)->places, place);
}

static void start(struct window *window, struct sender *sender, const char *tenant)
{
    *sender = (struct sender){.batch = {.unsent = 100000, .next_route = 1}};
    window_join(window, &sender->batch, tenant, now_ms);
    send_admitted(sender->batch.share);
}

static void answer(struct sender *sender, size_t index, bool is_read)
{
    window_release(list_remove(&sender->places, index), is_read, now_ms);
    send_admitted(sender->batch.share);
}

/* Answers all that is in flight after a delay, and returns how many are in flight then. */
static size_t answer_round(struct sender *sender, int64_t delay_ms)
{
    now_ms += delay_ms;
    for (size_t left = sender->places.count; left > 0; left--)
        answer(sender, 0, false);
    return sender->places.count;
}

static size_t widen_fully(struct sender *sender)
{
    for (int round = 0; round < 4; round++)
        answer_round(sender, 1);
    return sender->places.count;
}

static void stop(struct sender *sender)
{
    sender->batch.unsent = 0;
    answer_round(sender, 0);
    window_leave(&sender->batch, now_ms);
    list_done(&sender->places);
}

static void the_window_opens_in_two_prompt_rounds_and_closes_when_unused(void **state UNUSED)
{
    OWNED(window_done) struct window window = {0};
    struct sender sender;

    start(&window, &sender, "a/app");
    assert_int_equal(sender.places.count, 4);
    assert_int_equal(answer_round(&sender, 50), 16);
    assert_int_equal(answer_round(&sender, 50), 64);
    assert_int_equal(answer_round(&sender, 50), 64);
    stop(&sender);

    start(&window, &sender, "a/app");
    assert_int_equal(sender.places.count, 64);
    stop(&sender);

    now_ms += SECOND_MS;
    start(&window, &sender, "a/app");
    assert_int_equal(sender.places.count, 4);
    stop(&sender);
}

static void prompt_answers_do_not_widen_the_window_while_one_request_hangs(void **state UNUSED)
{
    OWNED(window_done) struct window window = {0};
    struct sender sender;

    start(&window, &sender, "a/app");
    for (int i = 0; i < 100; i++)
        answer(&sender, 1, false);
    assert_int_equal(sender.places.count, 4);
    stop(&sender);
}

static void a_slow_namespace_gets_few_requests_and_takes_none_from_others(void **state UNUSED)
{
    OWNED(window_done) struct window window = {0};
    struct sender slow;
    struct sender quick;

    start(&window, &slow, "slow/app");
    assert_int_equal(widen_fully(&slow), 64);
    assert_int_equal(answer_round(&slow, SLOW_MS), 16);
    assert_int_equal(answer_round(&slow, SLOW_MS), 16);

    start(&window, &quick, "quick/app");
    assert_int_equal(widen_fully(&quick), 64);

    assert_int_equal(widen_fully(&slow), 12);
    assert_int_equal(answer_round(&quick, 1), 12);
    stop(&slow);
    stop(&quick);
}

static void slow_namespaces_divide_one_allowance(void **state UNUSED)
{
    OWNED(window_done) struct window window = {0};
    struct sender first;
    struct sender second;

    start(&window, &first, "a/app");
    assert_int_equal(answer_round(&first, SLOW_MS), 16);
    assert_int_equal(answer_round(&first, SLOW_MS), 16);

    start(&window, &second, "b/app");
    assert_int_equal(answer_round(&second, SLOW_MS), 8);
    assert_int_equal(answer_round(&first, 0), 8);
    stop(&first);
    stop(&second);
}

static void a_wide_window_opens_to_a_new_route_only_after_an_answer_on_it(void **state UNUSED)
{
    OWNED(window_done) struct window window = {0};
    struct sender sender;

    start(&window, &sender, "a/app");
    assert_int_equal(widen_fully(&sender), 64);
    sender.batch.next_route++;
    assert_int_equal(answer_round(&sender, 1), 16);
    assert_int_equal(answer_round(&sender, 1), 64);

    sender.batch.next_route++;
    assert_int_equal(answer_round(&sender, 1), 16);
    assert_int_equal(answer_round(&sender, SLOW_MS), 16);
    stop(&sender);
}

static void many_stacks_give_a_namespace_no_larger_share(void **state UNUSED)
{
    OWNED(window_done) struct window window = {0};
    struct sender crowd[3];
    struct sender single;

    start(&window, &single, "b/app");
    for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
        start(&window, &crowd[i], "a/app");
    for (size_t i = 0; i < 4 * ARRAY_SIZE(crowd); i++)
        answer_round(&crowd[i % ARRAY_SIZE(crowd)], 1);
    assert_int_equal(widen_fully(&single), 12);
    for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
        assert_int_equal(crowd[i].places.count, 4);

    stop(&single);
    for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
        crowd[i].batch.unsent = 0;
    for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
        stop(&crowd[i]);
}

static void each_stack_gets_one_request_up_to_a_limit_for_the_namespace(void **state UNUSED)
{
    OWNED(window_done) struct window window = {0};
    struct sender senders[50];

    for (size_t i = 0; i < ARRAY_SIZE(senders); i++) {
        start(&window, &senders[i], "a/app");
        assert_int_equal(senders[i].places.count, i == 0 ? 4 : i <= 8 ? 1 : 0);
    }
    answer(&senders[1], 0, false);
    assert_int_equal(senders[9].places.count, 1);

    for (size_t i = 0; i < ARRAY_SIZE(senders); i++)
        senders[i].batch.unsent = 0;
    for (size_t i = 0; i < ARRAY_SIZE(senders); i++)
        stop(&senders[i]);
}

static void a_429_halves_only_its_own_namespaces_window(void **state UNUSED)
{
    OWNED(window_done) struct window window = {0};
    struct sender throttled;
    struct sender other;

    start(&window, &throttled, "a/app");
    start(&window, &other, "b/app");
    assert_int_equal(widen_fully(&throttled), 12);
    assert_int_equal(widen_fully(&other), 12);

    LIST_FOREACH (struct window_place, place, &throttled.places)
        window_throttle(place, now_ms);
    assert_int_equal(answer_round(&throttled, 1), 6);
    assert_int_equal(answer_round(&throttled, 1), 7);
    assert_int_equal(answer_round(&other, 1), 12);
    stop(&throttled);
    stop(&other);
}

static void an_answer_is_not_slow_if_reads_take_as_long(void **state UNUSED)
{
    OWNED(window_done) struct window window = {0};
    struct sender sender;

    start(&window, &sender, "a/app");
    now_ms += SECOND_MS;
    answer(&sender, 0, true);
    for (int round = 0; round < 3; round++)
        answer_round(&sender, SECOND_MS);
    assert_int_equal(sender.places.count, 64);

    answer(&sender, sender.places.count - 1, true);
    assert_int_equal(answer_round(&sender, SECOND_MS), 16);
    stop(&sender);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_window_opens_in_two_prompt_rounds_and_closes_when_unused),
        cmocka_unit_test(prompt_answers_do_not_widen_the_window_while_one_request_hangs),
        cmocka_unit_test(a_slow_namespace_gets_few_requests_and_takes_none_from_others),
        cmocka_unit_test(slow_namespaces_divide_one_allowance),
        cmocka_unit_test(a_wide_window_opens_to_a_new_route_only_after_an_answer_on_it),
        cmocka_unit_test(many_stacks_give_a_namespace_no_larger_share),
        cmocka_unit_test(each_stack_gets_one_request_up_to_a_limit_for_the_namespace),
        cmocka_unit_test(a_429_halves_only_its_own_namespaces_window),
        cmocka_unit_test(an_answer_is_not_slow_if_reads_take_as_long),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
