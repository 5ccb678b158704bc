#include "support.h"

#include "evenkeel/payload/actions.h"

static struct error *parse(const char *text, struct actions *actions)
{
    OWNED(cJSON_Delete) cJSON *array = json_of("%s", text);

    return actions_parse(array, actions);
}

static struct error *refusal_of(const char *text)
{
    OWNED(actions_done) struct actions actions = {0};

    return parse(text, &actions);
}

static void actions_are_ordered_by_their_needs(void **state UNUSED)
{
    OWNED(actions_done) struct actions actions = {0};

    assert_ok(parse("[{'name': 'web', 'needs': ['migrate', 'cache']},"
                    " {'name': 'migrate', 'needs': ['database']},"
                    " {'name': 'database'}, {'name': 'cache'}]",
                    &actions));
    assert_memory_equal(actions.order, ((unsigned char[]){2, 3, 1, 0}), 4);
    assert_int_equal(actions.at[0].depth, 2);
    assert_false(action_needs(&actions.at[0], 2));
    assert_int_equal(actions_before(&actions, 0), 1 << 1 | 1 << 2 | 1 << 3);
    assert_int_equal(actions_before(&actions, 3), 0);
}

static void defaults_are_written_out(void **state UNUSED)
{
    OWNED(actions_done) struct actions actions = {0};

    assert_ok(
        parse("[{'name': 'a'}, {'name': 'b', 'needs': ['a'], 'timeout': '1m30s', 'wait': false}]",
              &actions));
    OWNED(cJSON_Delete) cJSON *array = actions_to_json(&actions);
    assert_json(array, "[{'name': 'a', 'needs': [], 'timeout': '5m', 'wait': true},"
                       " {'name': 'b', 'needs': ['a'], 'timeout': '90s', 'wait': false}]");
}

static void a_cycle_is_spelt_out_without_its_bystanders(void **state UNUSED)
{
    assert_error(refusal_of("[{'name': 'a', 'needs': ['a']}]"), "cycle: a needs a");
    assert_error(
        refusal_of("[{'name': 'bystander', 'needs': ['a']}, {'name': 'free'},"
                   " {'name': 'a', 'needs': ['free', 'b']}, {'name': 'b', 'needs': ['a']}]"),
        "cycle: b needs a needs b");
}

static void mistakes_are_named(void **state UNUSED)
{
    assert_error(refusal_of("[{'name': 'web', 'needs': ['db']}]"), "action web needs db, but no");
    assert_error(refusal_of("[{'name': 'a'}, {'name': 'a'}]"), "a name of its own");
    assert_error(refusal_of("[{}]"), "a name of its own");
    assert_error(refusal_of("[{'name': 'a', 'timeout': '5'}]"), "action a: timeout");
    assert_error(refusal_of("[]"), "1 to 64");
}

static void a_chain_of_64_is_the_limit(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *array = json_of("[{'name': 'a0'}]");
    OWNED(actions_done) struct actions actions = {0};

    for (int i = 1; i < 64; i++)
        cJSON_AddItemToArray(array, json_of("{'name': 'a%d', 'needs': ['a%d']}", i, i - 1));
    assert_ok(actions_parse(array, &actions));
    assert_int_equal(actions.at[63].depth, 63);
    assert_int_equal(actions_before(&actions, 63), UINT64_MAX >> 1);

    cJSON_AddItemToArray(array, json_of("{'name': 'extra'}"));
    assert_error(actions_parse(array, &actions), "1 to 64");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(actions_are_ordered_by_their_needs),
        cmocka_unit_test(defaults_are_written_out),
        cmocka_unit_test(a_cycle_is_spelt_out_without_its_bystanders),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_chain_of_64_is_the_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
