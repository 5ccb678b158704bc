/* Text that is shown to people, and durations and times as text. */
#include "support.h"

#include "evenkeel/base/clock.h"

static void one_line_has_no_control_characters(void **state UNUSED)
{
    assert_text(text_one_line("a\nb\tc\x1b[0m\x7f", 100), "a b c [0m ");
    assert_text(text_one_line("x\xc2\x9by", 100), "x y");
}

static void one_line_is_valid_utf8(void **state UNUSED)
{
    assert_text(text_one_line("caf\u00e9", 100), "caf\u00e9");
    assert_text(text_one_line("cut \xe2\x82", 100), "cut ??");
    assert_text(text_one_line("overlong \xc0\xaf", 100), "overlong ??");
    assert_text(text_one_line("surrogate \xed\xa0\x80", 100), "surrogate ???");
}

static void one_line_is_cut_between_characters(void **state UNUSED)
{
    assert_text(text_one_line("12345678", 8), "12345678");
    assert_text(text_one_line("123456789", 8), "12345...");
    assert_text(text_one_line("\u20ac\u20ac\u20ac", 8), "\u20ac...");
}

static int64_t duration_of(const char *text)
{
    int64_t duration_ms = -1;

    assert_true(duration_parse(text, &duration_ms));
    return duration_ms;
}

static void durations_are_read_as_go_writes_them(void **state UNUSED)
{
    assert_int_equal(duration_of("250ms"), 250);
    assert_int_equal(duration_of("90s"), 90000);
    assert_int_equal(duration_of("1h30m"), 5400000);
    assert_int_equal(duration_of("1.5h"), 5400000);
    assert_int_equal(duration_of("1m0.5s"), 60500);
}

static void a_huge_duration_leaves_room_for_sums(void **state UNUSED)
{
    assert_in_range(duration_of("99999999999999999999999h"), 365 * 24 * HOUR_MS, INT64_MAX / 1000);
}

static void other_text_is_no_duration(void **state UNUSED)
{
    static const char *const texts[] = {NULL,  "",   "5",    "s",    "-5s",
                                        "5 s", "1d", "1e3s", "0x1s", "infs"};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        int64_t untouched_ms = 7;

        assert_false(duration_parse(texts[i], &untouched_ms));
        assert_int_equal(untouched_ms, 7);
    }
}

static void a_duration_is_written_in_its_largest_whole_unit(void **state UNUSED)
{
    assert_text(text_copy(duration_text(1500).text), "1500ms");
    assert_text(text_copy(duration_text(90000).text), "90s");
    assert_text(text_copy(duration_text(300000).text), "5m");
}

static void backoff_doubles_up_to_its_limit(void **state UNUSED)
{
    assert_int_equal(backoff_ms(30000, 0, HOUR_MS), 30000);
    assert_int_equal(backoff_ms(30000, 3, HOUR_MS), 240000);
    assert_int_equal(backoff_ms(30000, UINT32_MAX, HOUR_MS), HOUR_MS);
}

static void timestamps_are_read_in_any_zone_and_written_in_utc(void **state UNUSED)
{
    int64_t wall_ms = 0;

    assert_true(timestamp_parse("2024-03-01T01:30:00.25+02:00", &wall_ms));
    assert_text(text_copy(timestamp_of(wall_ms).text), "2024-02-29T23:30:00Z");
    assert_false(timestamp_parse("2024-03-01", &wall_ms));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_line_has_no_control_characters),
        cmocka_unit_test(one_line_is_valid_utf8),
        cmocka_unit_test(one_line_is_cut_between_characters),
        cmocka_unit_test(durations_are_read_as_go_writes_them),
        cmocka_unit_test(a_huge_duration_leaves_room_for_sums),
        cmocka_unit_test(other_text_is_no_duration),
        cmocka_unit_test(a_duration_is_written_in_its_largest_whole_unit),
        cmocka_unit_test(backoff_doubles_up_to_its_limit),
        cmocka_unit_test(timestamps_are_read_in_any_zone_and_written_in_utc),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
