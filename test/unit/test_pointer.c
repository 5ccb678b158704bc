#include "support.h"

#include "evenkeel/base/pointer.h"

static void escapes_are_as_in_rfc_6901(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *object = json_of("{'a/b': 1, 'm~n': 2, '~1': 3, '': 4}");

    assert_json(pointer_get(object, "/a~1b"), "1");
    assert_json(pointer_get(object, "/m~0n"), "2");
    assert_json(pointer_get(object, "/~01"), "3");
    assert_json(pointer_get(object, "/"), "4");
    assert_text(pointer_join("/data", "a/b~c"), "/data/a~1b~0c");
}

static void an_array_takes_only_an_index_in_range(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *object = json_of("{'list': [{'a': 1}, {'a': 2}]}");

    assert_json(pointer_get(object, "/list/1/a"), "2");
    assert_null(pointer_get(object, "/list/2"));
    assert_null(pointer_get(object, "/list/-1"));
    assert_null(pointer_get(object, "/list/1x"));
    assert_null(pointer_get(object, "/list/4294967296"));
    assert_null(pointer_get(object, "list"));
}

static void setting_makes_objects_but_never_grows_an_array(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *object = json_of("{'list': [1]}");

    pointer_set(object, "/a/b", json_of("true"));
    pointer_set(object, "/list/0", json_of("2"));
    pointer_set(object, "/list/1", json_of("3"));
    assert_json(object, "{'a': {'b': true}, 'list': [2]}");
}

static void removing_takes_members_and_leaves_elements(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *object = json_of("{'list': [{'a': 1, 'b': 2}]}");

    pointer_remove(object, "/list/0/a");
    pointer_remove(object, "/list/0");
    pointer_remove(object, "/missing/a");
    assert_json(object, "{'list': [{'b': 2}]}");
}

static void a_removal_in_a_patch_has_no_value(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateArray();

    patch_add(patch, "add", "/a", json_of("1"));
    patch_add(patch, "remove", "/b", NULL);
    assert_json(patch, "[{'op': 'add', 'path': '/a', 'value': 1}, {'op': 'remove', 'path': '/b'}]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_are_as_in_rfc_6901),
        cmocka_unit_test(an_array_takes_only_an_index_in_range),
        cmocka_unit_test(setting_makes_objects_but_never_grows_an_array),
        cmocka_unit_test(removing_takes_members_and_leaves_elements),
        cmocka_unit_test(a_removal_in_a_patch_has_no_value),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
