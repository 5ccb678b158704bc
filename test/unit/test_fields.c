/* Who holds which field, and leaving a field to another manager. */
#include "support.h"

#include "evenkeel/apply/yield.h"
#include "evenkeel/kube/managed_fields.h"

#define REPLICAS "{'f:spec': {'f:replicas': {}}}"
#define OURS(fields)                                                                               \
    "{'manager': 'evenkeel', 'operation': 'Apply', 'time': '2024-01-02T00:00:00Z',"                \
    " 'fieldsV1': " fields "}"
#define THEIRS(manager, fields)                                                                    \
    "{'manager': '" manager "', 'operation': 'Update', 'fieldsV1': " fields "}"

static cJSON *live_object(const char *entries, const char *members)
{
    return json_of("{'metadata': {'managedFields': [%s]}, %s}", entries, members);
}

static void our_entry_is_the_apply_to_the_object_itself(void **state UNUSED)
{
    OWNED(cJSON_Delete)
    cJSON *live = live_object(
        THEIRS("evenkeel", "{}") ", {'manager': 'evenkeel',"
                                 " 'operation': 'Apply', 'subresource': 'status'}, " OURS(REPLICAS),
        "'spec': {}");

    assert_json(managed_fields_ours(live), OURS(REPLICAS));
}

static void list_elements_are_held_by_key_or_value_and_not_by_position(void **state UNUSED)
{
    OWNED(cJSON_Delete)
    cJSON *live = json_of("{'ports': [{'port': 443, 'name': 'b'},"
                          " {'port': 80, 'name': 'a'}], 'set': [1, 2]}");
    OWNED(cJSON_Delete)
    cJSON *entry = json_of("{'fieldsV1': {'f:ports': {'k:{\\'port\\':80}': {'f:name': {}}},"
                           " 'f:set': {'v:2': {}}}}");

    assert_true(managed_fields_hold(entry, live, "/ports/1/name"));
    assert_false(managed_fields_hold(entry, live, "/ports/0/name"));
    assert_false(managed_fields_hold(entry, live, "/ports/2/name"));
    assert_true(managed_fields_hold(entry, live, "/set/1"));
    assert_false(managed_fields_hold(entry, live, "/set/0"));
}

static char *last_writer_among(const char *entries)
{
    OWNED(cJSON_Delete) cJSON *live = live_object(entries, "'spec': {}");

    return text_copy(managed_fields_last_writer(live));
}

static void the_last_writer_wrote_after_us_and_not_to_status(void **state UNUSED)
{
    assert_null(
        last_writer_among(OURS("{}") ", {'manager': 'early', 'time': '2024-01-01T00:00:00Z'}"));
    assert_text(
        last_writer_among(OURS("{}") ", {'manager': 'last', 'time': '2024-01-04T00:00:00Z'},"
                                     " {'manager': 'before', 'time': '2024-01-03T00:00:00Z'},"
                                     " {'manager': 'controller', 'time': '2024-01-05T00:00:00Z',"
                                     " 'subresource': 'status'}"),
        "last");
}

static void adoption_absorbs_the_named_managers_and_no_others(void **state UNUSED)
{
    OWNED(cJSON_Delete)
    cJSON *live =
        live_object(THEIRS("helm", "{'f:spec': {'f:paused': {}}}") ", " OURS(REPLICAS) ", " THEIRS(
                        "injector", "{'f:spec': {'f:sidecar': {}}}"),
                    "'spec': {}");
    OWNED(cJSON_Delete) cJSON *entries = managed_fields_absorb(live, CHOICES("helm"), "apps/v1");

    assert_int_equal(cJSON_GetArraySize(entries), 2);
    assert_json(json_member(json_find(entries, "manager", "evenkeel"), "fieldsV1"),
                "{'f:spec': {'f:paused': {}, 'f:replicas': {}}}");
    assert_json(json_find(entries, "manager", "injector"),
                THEIRS("injector", "{'f:spec': {'f:sidecar': {}}}"));
}

static void assert_yields(const char *entries, const char *spec, const char *expected_spec)
{
    OWNED(cJSON_Delete) cJSON *live = live_object(entries, "'spec': {'replicas': 5}");
    OWNED(cJSON_Delete) cJSON *manifest = json_of("{'spec': %s}", spec);

    yield_field(manifest, live, "/spec/replicas");
    assert_json(json_member(manifest, "spec"), expected_spec);
}

static void a_field_that_another_holds_is_left_out(void **state UNUSED)
{
    assert_yields(OURS("{}") ", " THEIRS("scaler", REPLICAS), "{'replicas': 2}", "{}");
}

static void
a_field_that_only_we_hold_is_restated_since_leaving_it_out_would_delete_it(void **state UNUSED)
{
    assert_yields(OURS(REPLICAS), "{'replicas': 2}", "{'replicas': 5}");
    assert_yields(OURS(REPLICAS), "{}", "{'replicas': 5}");
}

static void a_field_that_was_never_ours_is_not_taken(void **state UNUSED)
{
    assert_yields(OURS("{}"), "{}", "{}");
}

static void a_yielded_field_that_was_removed_stays_removed(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *live = live_object(OURS("{}"), "'spec': {}");
    OWNED(cJSON_Delete) cJSON *manifest = json_of("{'spec': {'paused': true}}");

    yield_field(manifest, live, "/spec/paused");
    assert_json(manifest, "{'spec': {}}");
}

static char *placeholders_of(const char *type, const char *text)
{
    OWNED(cJSON_Delete) cJSON *manifest = json_of("%s", text);
    struct list pointers = {0};
    struct buffer joined = {0};

    placeholders_find(manifest, kind_rules_for(type), &pointers);
    LIST_FOREACH (char, pointer, &pointers)
        buffer_printf(&joined, "%s;", pointer);
    list_clear(&pointers, free);
    return buffer_take(&joined);
}

static void placeholders_are_ca_bundles_and_empty_secret_values(void **state UNUSED)
{
    assert_text(placeholders_of("/Secret", "{'data': {'set': 'YQ==', 'empty': ''}}"),
                "/data/empty;");
    assert_text(placeholders_of("/ConfigMap", "{'data': {'empty': ''}}"), "");
    assert_text(placeholders_of("admissionregistration.k8s.io/MutatingWebhookConfiguration",
                                "{'webhooks': [{}, {'clientConfig': {'caBundle': 'Cg=='}}]}"),
                "/webhooks/1/clientConfig/caBundle;");
}

static bool yields_bundle(const char *bundle, const char *manager)
{
    OWNED(free) char *entry = text_format(THEIRS("%s", "{'f:spec': {'f:caBundle': {}}}"), manager);
    OWNED(cJSON_Delete) cJSON *live = live_object(entry, "'spec': {'caBundle': 'bGl2ZQ=='}");
    OWNED(cJSON_Delete) cJSON *manifest = json_of("{'spec': {'caBundle': '%s'}}", bundle);

    placeholder_yield(manifest, live, "/spec/caBundle");
    return !json_get(manifest, "spec.caBundle");
}

static void
a_filled_placeholder_is_yielded_but_an_edit_of_a_real_value_is_drift(void **state UNUSED)
{
    assert_true(yields_bundle("Cg==", "cainjector"));
    assert_true(yields_bundle("Cg==", "kubectl-edit"));
    assert_true(yields_bundle("cmVhbA==", "cainjector"));
    assert_false(yields_bundle("cmVhbA==", "kubectl-edit"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(our_entry_is_the_apply_to_the_object_itself),
        cmocka_unit_test(list_elements_are_held_by_key_or_value_and_not_by_position),
        cmocka_unit_test(the_last_writer_wrote_after_us_and_not_to_status),
        cmocka_unit_test(adoption_absorbs_the_named_managers_and_no_others),
        cmocka_unit_test(a_field_that_another_holds_is_left_out),
        cmocka_unit_test(
            a_field_that_only_we_hold_is_restated_since_leaving_it_out_would_delete_it),
        cmocka_unit_test(a_field_that_was_never_ours_is_not_taken),
        cmocka_unit_test(a_yielded_field_that_was_removed_stays_removed),
        cmocka_unit_test(placeholders_are_ca_bundles_and_empty_secret_values),
        cmocka_unit_test(a_filled_placeholder_is_yielded_but_an_edit_of_a_real_value_is_drift),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
