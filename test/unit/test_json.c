/* Nothing in a user's object may change between reading and printing. */
#include "support.h"

#include <string.h>

static struct error *parse_error(const char *text)
{
    OWNED(cJSON_Delete) cJSON *value = NULL;

    return json_parse(text, strlen(text), &value);
}

static char *reprint(const char *text)
{
    OWNED(cJSON_Delete) cJSON *value = NULL;

    assert_ok(json_parse(text, strlen(text), &value));
    return json_print(value);
}

static char *print_string(const char *text)
{
    OWNED(cJSON_Delete) cJSON *value = cJSON_CreateString(text);

    return json_print(value);
}

static void numbers_keep_every_digit(void **state UNUSED)
{
    static const char *const texts[] = {
        "9007199254740993",
        "1000000000000000",
        "999999999999999",
        "-9223372036854775808",
        "0.1000000000000000055",
        "1.0",
        "1e400",
        "2147483648",
        "{\"1\":\"-2\\\"3\",\"b\":[true,null,9007199254740993,4]}",
    };

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_text(reprint(texts[i]), texts[i]);
}

static void a_time_in_milliseconds_can_be_set_and_read(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *object = cJSON_CreateObject();

    json_set_integer(object, "n", 1704067200123);
    assert_int_equal(json_integer(object, "n", 0), 1704067200123);
    assert_text(json_print(object), "{\"n\":1704067200123}");
}

static void a_string_goes_on_after_a_nul(void **state UNUSED)
{
    static const char bytes[] = "a\0\"\\\n\0";
    OWNED(cJSON_Delete) cJSON *value = json_new_string(bytes, sizeof bytes - 1);
    OWNED(buffer_done) struct buffer read_back = {0};

    assert_text(reprint("[\"a\\u0000b\"]"), "[\"a\\u0000b\"]");
    assert_true(json_is_any_string(value));
    json_string_bytes(value, &read_back);
    assert_int_equal(read_back.length, sizeof bytes - 1);
    assert_memory_equal(read_back.data, bytes, sizeof bytes - 1);
}

static void an_escaped_backslash_before_u0000_is_plain_text(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *object = json_of("{'a': '\\\\u0000'}");

    assert_string_equal(json_string(object, "a"), "\\u0000");
}

static void what_yaml_would_misread_is_escaped(void **state UNUSED)
{
    assert_text(print_string("a\x7f"), "\"a\\u007f\"");
    assert_text(print_string("\xc2\x80\xc2\x85\xc2\x9f"), "\"\\u0080\\u0085\\u009f\"");
    assert_text(print_string("\u2028\u2029"), "\"\\u2028\\u2029\"");
    assert_text(print_string("\xef\xbb\xbf\xef\xbf\xbe\xef\xbf\xbf"), "\"\\ufeff\\ufffe\\uffff\"");
    assert_text(print_string("\u00a0\u00e9\U0001f600"), "\"\u00a0\u00e9\U0001f600\"");
    assert_text(print_string("x\xffy"), "\"x\\ufffdy\"");
    assert_text(reprint("{\"\\u0085\":1}"), "{\"\\u0085\":1}");
}

static void anything_but_one_whole_value_is_refused(void **state UNUSED)
{
    assert_ok(parse_error(" {} \n"));
    assert_error(parse_error("{} x"), "at byte 3");
    assert_error(parse_error("{\"a\":"), "invalid JSON");
    assert_error(parse_error(""), "invalid JSON");
    assert_error(parse_error("{\"a\\u0000b\":1}"), "invalid JSON");
}

static void getters_match_case_and_type(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *object = json_of("{'spec': {'Name': 'x', 'name': 'y', 'n': '1'}}");

    assert_string_equal(json_string(object, "spec.name"), "y");
    assert_null(json_get(object, "Spec"));
    assert_null(json_get(object, "spec.name.deeper"));
    assert_int_equal(json_integer(object, "spec.n", 7), 7);
}

static void canonical_form_is_sorted_and_keeps_the_last_duplicate(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *value = json_of("{'b': 1, 'a': [{'z': 1, 'y': 2}, 0], 'b': 2}");

    json_canonicalize(value);
    assert_text(json_print(value), "{\"a\":[{\"y\":2,\"z\":1},0],\"b\":2}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_keep_every_digit),
        cmocka_unit_test(a_time_in_milliseconds_can_be_set_and_read),
        cmocka_unit_test(a_string_goes_on_after_a_nul),
        cmocka_unit_test(an_escaped_backslash_before_u0000_is_plain_text),
        cmocka_unit_test(what_yaml_would_misread_is_escaped),
        cmocka_unit_test(anything_but_one_whole_value_is_refused),
        cmocka_unit_test(getters_match_case_and_type),
        cmocka_unit_test(canonical_form_is_sorted_and_keeps_the_last_duplicate),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
