#include "support.h"

#include "evenkeel/payload/builder.h"

#define CONFIG_MAP "apiVersion: v1\nkind: ConfigMap\n"
#define MAP_A CONFIG_MAP "metadata: {name: a}\ndata: {k: v}\n"
#define MAP_B CONFIG_MAP "metadata: {name: b}\n"

static struct builder *start(const char *version)
{
    OWNED(cJSON_Delete) cJSON *actions = json_of("[{'name': 'first'}, {'name': 'second'}]");
    struct builder *builder = NULL;

    assert_ok(builder_new(version, actions, "shop", &builder));
    return builder;
}

static struct error *feed(struct builder *builder, unsigned action, const char *file,
                          const char *yaml)
{
    OWNED(buffer_done) struct buffer bytes = {0};

    buffer_add_text(&bytes, yaml);
    return builder_add_manifest(builder, action, file, &bytes);
}

static struct revision *build(const char *version, unsigned action, const char *yaml)
{
    OWNED(builder_free) struct builder *builder = start(version);

    assert_ok(feed(builder, action, "app.yaml", yaml));
    return builder_finish(builder, cJSON_CreateArray());
}

static cJSON *built_object(const char *yaml)
{
    OWNED(revision_free) struct revision *revision = build("1", 0, yaml);
    OWNED(item_reader_done) struct item_reader reader = {0};
    cJSON *object = NULL;

    assert_int_equal(revision->items.count, 1);
    assert_ok(item_read(&reader, revision, revision->items.items[0], &object));
    return object;
}

static char *digest_for(const char *version, unsigned action, const char *yaml)
{
    OWNED(revision_free) struct revision *revision = build(version, action, yaml);

    return text_copy(revision->digest.text);
}

static bool has_digest_of_map_a(const char *version, unsigned action, const char *yaml)
{
    OWNED(free) char *usual = digest_for("1", 0, MAP_A);
    OWNED(free) char *digest = digest_for(version, action, yaml);

    return text_equal(digest, usual);
}

/* If this changes, upgrading the operator starts an update of every Stack. */
static void the_digest_is_stable(void **state UNUSED)
{
    assert_text(digest_for("1", 0, MAP_A),
                "sha256:6b89d6bcea9d90233591ee13b6457e766a4e1fd17a274420f6d8e3869ce7b862");
}

static void the_digest_ignores_order_comments_and_layout(void **state UNUSED)
{
    OWNED(free) char *digest = digest_for("1", 0, MAP_A "---\n" MAP_B);

    assert_text(digest_for("1", 0, MAP_B "---\n# nothing\n---\n" MAP_A), digest);
    assert_true(has_digest_of_map_a("1", 0,
                                    "data:\n  k: \"v\" # why\nkind: ConfigMap\napiVersion: v1\n"
                                    "metadata:\n  namespace: shop\n  name: a\n"));
}

static void the_digest_covers_content_version_and_action(void **state UNUSED)
{
    assert_false(has_digest_of_map_a("1", 0, CONFIG_MAP "metadata: {name: a}\ndata: {k: w}\n"));
    assert_false(has_digest_of_map_a("2", 0, MAP_A));
    assert_false(has_digest_of_map_a("1", 1, MAP_A));
}

static void without_a_version_the_short_digest_is_shown(void **state UNUSED)
{
    OWNED(revision_free) struct revision *revision = build(NULL, 0, MAP_A);

    assert_text(text_copy_n(digest_hex(&revision->digest), 12), revision->version);
}

static void a_repeat_is_dropped_and_a_contradiction_names_both_places(void **state UNUSED)
{
    OWNED(builder_free) struct builder *builder = start("1");
    OWNED(revision_free) struct revision *repeated = build("1", 0, MAP_A "---\n" MAP_A);

    assert_int_equal(repeated->items.count, 1);
    assert_ok(feed(builder, 0, "one.yaml", MAP_A));

    struct error *error =
        feed(builder, 1, "two.yaml", MAP_B "---\n" CONFIG_MAP "metadata: {name: a}\n");
    assert_error(error_copy(error), "two.yaml: line 5");
    assert_error(error, "ConfigMap/a is also at one.yaml, line 1");
}

static void string_data_is_folded_into_data_and_wins(void **state UNUSED)
{
    OWNED(cJSON_Delete)
    cJSON *secret = built_object("apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
                                 "data: {kept: YQ==, both: YQ==}\n"
                                 "stringData: {both: b, nul: \"a\\0b\"}\n");

    assert_json(json_member(secret, "data"), "{'kept': 'YQ==', 'both': 'Yg==', 'nul': 'YQBi'}");
    assert_null(json_member(secret, "stringData"));
}

static void only_an_aggregated_cluster_role_loses_its_rules(void **state UNUSED)
{
#define ROLE                                                                                       \
    "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\n"                                \
    "metadata: {name: r, namespace: stray}\nrules: []\n"
    OWNED(cJSON_Delete) cJSON *plain = built_object(ROLE);
    OWNED(cJSON_Delete) cJSON *aggregated = built_object(ROLE "aggregationRule: {}\n");

    assert_json(json_member(plain, "rules"), "[]");
    assert_json(json_member(plain, "metadata"), "{'name': 'r'}");
    assert_null(json_member(aggregated, "rules"));
}

static void what_the_server_sets_is_dropped(void **state UNUSED)
{
    OWNED(cJSON_Delete)
    cJSON *object =
        built_object(CONFIG_MAP "status: {phase: x}\n"
                                "metadata: {name: a, uid: u, resourceVersion: '7', generation: 2,\n"
                                "  creationTimestamp: null, managedFields: [],\n"
                                "  annotations: {evenkeel.dev/owner: other/app}}\n");

    assert_json(object, "{'apiVersion': 'v1', 'kind': 'ConfigMap',"
                        " 'metadata': {'name': 'a', 'namespace': 'shop'}}");
}

static void objects_are_ordered_in_waves(void **state UNUSED)
{
    static const char *const keys[] = {"/Namespace//annex", "/ConfigMap/shop/b",
                                       "/ConfigMap/shop/a", "apps/Deployment/shop/d",
                                       "example.com/Widget/shop/w"};
    OWNED(revision_free)
    struct revision *revision =
        build("1", 0,
              "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}\n---\n"
              "{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}}\n---\n" MAP_B
              "---\n" MAP_A "---\n{apiVersion: v1, kind: Namespace, metadata: {name: annex}}\n");

    assert_int_equal(revision->items.count, ARRAY_SIZE(keys));
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        assert_string_equal(((struct item *)revision->items.items[i])->key, keys[i]);
}

static struct error *add_numbered(struct builder *builder, int number, cJSON *data)
{
    OWNED(cJSON_Delete)
    cJSON *object =
        json_of("{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'm%d'}}", number);

    json_set(object, "data", data);
    return builder_add_object(builder, 0, "inline", object);
}

static void a_payload_holds_20000_objects(void **state UNUSED)
{
    OWNED(builder_free) struct builder *builder = start("1");

    for (int number = 0; number < 20000; number++)
        assert_ok(add_numbered(builder, number, cJSON_CreateObject()));
    assert_error(add_numbered(builder, 20000, cJSON_CreateObject()), "limit of 20000 objects");
}

static void a_payload_holds_128_mib(void **state UNUSED)
{
    OWNED(builder_free) struct builder *builder = start("1");
    OWNED(free) char *mebibyte = text_format("%*s", (int)MIB, "");

    for (int number = 0; number < 127; number++)
        assert_ok(add_numbered(builder, number, cJSON_CreateString(mebibyte)));
    assert_error(add_numbered(builder, 127, cJSON_CreateString(mebibyte)), "128 MiB");
}

static cJSON *nested_arrays(int depth)
{
    cJSON *array = cJSON_CreateArray();

    if (depth > 1)
        cJSON_AddItemToArray(array, nested_arrays(depth - 1));
    return array;
}

static void an_object_nests_200_deep(void **state UNUSED)
{
    OWNED(builder_free) struct builder *builder = start("1");

    assert_ok(add_numbered(builder, 0, nested_arrays(199)));
    assert_error(add_numbered(builder, 1, nested_arrays(200)), "limit of 200");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_digest_is_stable),
        cmocka_unit_test(the_digest_ignores_order_comments_and_layout),
        cmocka_unit_test(the_digest_covers_content_version_and_action),
        cmocka_unit_test(without_a_version_the_short_digest_is_shown),
        cmocka_unit_test(a_repeat_is_dropped_and_a_contradiction_names_both_places),
        cmocka_unit_test(string_data_is_folded_into_data_and_wins),
        cmocka_unit_test(only_an_aggregated_cluster_role_loses_its_rules),
        cmocka_unit_test(what_the_server_sets_is_dropped),
        cmocka_unit_test(objects_are_ordered_in_waves),
        cmocka_unit_test(a_payload_holds_20000_objects),
        cmocka_unit_test(a_payload_holds_128_mib),
        cmocka_unit_test(an_object_nests_200_deep),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
