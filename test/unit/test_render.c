#include "support.h"

#include "evenkeel/payload/generated.h"
#include "evenkeel/render/address.h"
#include "evenkeel/render/registry.h"
#include "evenkeel/render/semver.h"

/* The classifier alone: no name is resolved, and no connection made. */
static void link_local_addresses_are_known_in_every_form(void **state UNUSED)
{
    const char *const *refused = CHOICES(
        "169.254.0.1", "169.254.169.254", "2852039166", "0xa9.0xfe.1.1", "0251.0376.1.1", "fe80::1",
        "febf::1", "::ffff:169.254.1.1", "::169.254.1.1", "64:ff9b::a9fe:101", "fd00:ec2::254");
    const char *const *allowed =
        CHOICES("169.253.0.1", "169.255.0.1", "10.0.0.1", "127.0.0.1", "::1", "fec0::1", "fd00::1",
                "::ffff:10.0.0.1", "2001:db8::a9fe:101");

    for (; *refused; refused++)
        assert_true(address_text_is_link_local(*refused));
    for (; *allowed; allowed++)
        assert_false(address_text_is_link_local(*allowed));
}

static const char *best_in(const char *range)
{
    static const char *const versions[] = {
        "0.0.3",    "0.0.4", "0.2.3",  "0.2.9",      "0.3.0",       "1.2.0",     "v1.2.7",
        "1.10.0+b", "1.9.0", "latest", "2.0.0-rc.9", "2.0.0-rc.10", "2.0.0-beta"};
    const char *best = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
        if (semver_is_better(versions[i], best, range))
            best = versions[i];
    return text_or(best, "none");
}

static void ranges_mean_what_they_mean_to_helm(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"*", "1.10.0+b"},
        {"1.2.0", "1.2.0"},
        {"1.2", "v1.2.7"},
        {"1.2.x", "v1.2.7"},
        {"~1.2.3", "v1.2.7"},
        {"~1", "1.10.0+b"},
        {"^1.2", "1.10.0+b"},
        {"^0.2.3", "0.2.9"},
        {"^0.0.3", "0.0.3"},
        {"^0", "0.3.0"},
        {">=1.2, <1.10", "1.9.0"},
        {"<= 1.2", "v1.2.7"},
        {">1.10", "none"},
        {"0.2 - 1.2", "v1.2.7"},
        {"0.2.x || 0.0.x", "0.2.9"},
        {"1.x !=1.10.0", "1.9.0"},
        {">=2.0.0-0", "2.0.0-rc.10"},
        {"2.0.0-beta", "2.0.0-beta"},
        {"2", "none"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_true(semver_range_is_valid(cases[i][0]));
        assert_string_equal(best_in(cases[i][0]), cases[i][1]);
    }
    for (const char *const *wrong = CHOICES("", "latest", "1.2.3.4", ">>1", "1 ||", "1 | 2", "1.");
         *wrong; wrong++)
        assert_false(semver_range_is_valid(*wrong));
}

static char *parts_of(const char *image)
{
    OWNED(reference_done) struct reference reference = {0};

    assert_ok(reference_parse(image, &reference));
    return text_format("%s %s %s", reference.host, reference.repository, reference.target);
}

static void references_are_read_as_docker_reads_them(void **state UNUSED)
{
    assert_text(parts_of("shop"), "registry-1.docker.io library/shop latest");
    assert_text(parts_of("shop:1.2"), "registry-1.docker.io library/shop 1.2");
    assert_text(parts_of("docker.io/team/shop:1"), "registry-1.docker.io team/shop 1");
    assert_text(parts_of("oci://example.com:5000/a/b:1@sha256:ab"),
                "example.com:5000 a/b sha256:ab");
    assert_text(parts_of("localhost/shop"), "localhost shop latest");
    assert_error(reference_parse("example.com/a/../b", &(struct reference){0}), "no reference");
    assert_error(reference_parse("https://example.com/a", &(struct reference){0}), "no reference");
}

static void what_differs_between_two_renders_is_generated(void **state UNUSED)
{
    static const char shape[] = "{'data': {'a/b': '%d', 'same': 'x'}, 'env': [{'value': %d}],"
                                " 'template': {'metadata': {'annotations': {'sum': '%d'}}}}";
    OWNED(cJSON_Delete) cJSON *first = json_of(shape, 1, 1, 1);
    OWNED(cJSON_Delete) cJSON *second = json_of(shape, 2, 2, 2);
    OWNED(cJSON_Delete) cJSON *pointers = cJSON_CreateArray();

    generated_find(first, second, pointers);
    assert_json(pointers, "['/data/a~1b', '/env/0/value']");
}

static void a_generated_value_follows_its_element_by_name(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *earlier = json_of("{'env': [{'name': 'KEY', 'value': 'old'}]}");
    OWNED(cJSON_Delete)
    cJSON *object =
        json_of("{'env': [{'name': 'NEW', 'value': 'a'}, {'name': 'KEY', 'value': 'b'}]}");

    assert_false(generated_keep(object, earlier, "/env/0/value"));
    assert_true(generated_keep(object, earlier, "/env/1/value"));
    assert_json(object,
                "{'env': [{'name': 'NEW', 'value': 'a'}, {'name': 'KEY', 'value': 'old'}]}");
}

static void a_generated_argument_is_found_after_others_are_inserted(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *earlier = json_of("['--token=old', '--port=80', '-k', 'key']");
    OWNED(cJSON_Delete) cJSON *object = json_of("['a', '--token=b', '--port=80', '-k', 'c']");

    assert_false(generated_keep(object, earlier, "/0"));
    assert_true(generated_keep(object, earlier, "/1"));
    assert_true(generated_keep(object, earlier, "/4"));
    assert_json(object, "['a', '--token=old', '--port=80', '-k', 'key']");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(link_local_addresses_are_known_in_every_form),
        cmocka_unit_test(ranges_mean_what_they_mean_to_helm),
        cmocka_unit_test(references_are_read_as_docker_reads_them),
        cmocka_unit_test(what_differs_between_two_renders_is_generated),
        cmocka_unit_test(a_generated_value_follows_its_element_by_name),
        cmocka_unit_test(a_generated_argument_is_found_after_others_are_inserted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
