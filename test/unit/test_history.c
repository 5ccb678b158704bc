#include "support.h"

#include "evenkeel/plan/history.h"

DEFINE_OWNED_VALUE(history_done)

static void attempt(struct history *history, int number, enum history_state outcome)
{
    OWNED(free) char *version = text_format("v%d", number);

    history_begin_attempt(history, version, digest_of(&number, sizeof number).text, 5000);
    history_newest(history)->state = outcome;
}

static void the_mode_follows_from_the_history(void **state UNUSED)
{
    OWNED(history_done) struct history history = {0};

    assert_int_equal(history_mode(&history), MODE_INITIALIZING);
    attempt(&history, 1, HISTORY_PARTIAL);
    attempt(&history, 2, HISTORY_PARTIAL);
    assert_int_equal(history_mode(&history), MODE_INITIALIZING);
    attempt(&history, 2, HISTORY_COMPLETED);
    assert_int_equal(history_mode(&history), MODE_RECONCILING);
    attempt(&history, 3, HISTORY_PARTIAL);
    assert_int_equal(history_mode(&history), MODE_UPDATING);
    attempt(&history, 3, HISTORY_ROLLING_BACK);
    assert_int_equal(history_mode(&history), MODE_UPDATING);
    attempt(&history, 3, HISTORY_ROLLED_BACK);
    assert_int_equal(history_mode(&history), MODE_RECONCILING);
}

static void only_another_attempt_at_the_newest_entry_counts_up(void **state UNUSED)
{
    OWNED(history_done) struct history history = {0};

    attempt(&history, 1, HISTORY_ROLLED_BACK);
    attempt(&history, 1, HISTORY_PARTIAL);
    assert_int_equal(history.count, 1);
    assert_int_equal(history.entries[0].attempts, 2);

    attempt(&history, 2, HISTORY_PARTIAL);
    attempt(&history, 1, HISTORY_PARTIAL);
    assert_int_equal(history.count, 3);
    assert_int_equal(history.entries[0].attempts, 1);
    assert_string_equal(history.entries[1].message, "superseded by v1");
}

static void a_full_history_drops_its_oldest_entry(void **state UNUSED)
{
    OWNED(history_done) struct history history = {0};

    for (int number = 1; number <= 12; number++)
        attempt(&history, number, HISTORY_COMPLETED);
    assert_int_equal(history.count, 10);
    assert_string_equal(history.entries[0].version, "v12");
    assert_string_equal(history.entries[9].version, "v3");
}

static void the_newest_completed_entry_outlasts_any_number_of_failures(void **state UNUSED)
{
    OWNED(history_done) struct history history = {0};

    attempt(&history, 1, HISTORY_COMPLETED);
    attempt(&history, 2, HISTORY_COMPLETED);
    for (int number = 3; number <= 30; number++)
        attempt(&history, number, HISTORY_ROLLED_BACK);
    assert_int_equal(history.count, 10);
    assert_string_equal(history.entries[8].version, "v22");
    assert_string_equal(history_completed(&history)->version, "v2");
    assert_int_equal(history_mode(&history), MODE_RECONCILING);
}

static void json_goes_round_unchanged(void **state UNUSED)
{
    static const char text[] =
        "[{'version': '2', 'digest': 'sha256:bb', 'state': 'RollingBack', 'attempts': 3,"
        "  'startedTime': '2024-02-29T10:00:00Z', 'message': 'it failed'},"
        " {'version': '1', 'digest': 'sha256:aa', 'state': 'Completed', 'attempts': 1,"
        "  'startedTime': '2024-01-01T00:00:00Z', 'finishedTime': '2024-01-01T00:00:09Z'}]";
    OWNED(cJSON_Delete) cJSON *before = json_of("%s", text);
    OWNED(history_done) struct history history = {0};

    assert_ok(history_from_json(before, &history));
    OWNED(cJSON_Delete) cJSON *after = history_to_json(&history);
    assert_json(after, text);
}

static void an_unknown_state_or_an_eleventh_entry_is_damage(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *unknown = json_of("[{'state': 'Paused'}]");
    OWNED(cJSON_Delete) cJSON *overlong = cJSON_CreateArray();
    OWNED(history_done) struct history history = {0};

    for (int i = 0; i < 11; i++)
        json_set_string(json_append_object(overlong), "state", "Completed");
    assert_error(history_from_json(unknown, &history), "damaged");
    assert_error(history_from_json(overlong, &history), "damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_mode_follows_from_the_history),
        cmocka_unit_test(only_another_attempt_at_the_newest_entry_counts_up),
        cmocka_unit_test(a_full_history_drops_its_oldest_entry),
        cmocka_unit_test(the_newest_completed_entry_outlasts_any_number_of_failures),
        cmocka_unit_test(json_goes_round_unchanged),
        cmocka_unit_test(an_unknown_state_or_an_eleventh_entry_is_damage),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
