/* What the API server's errors mean, and how they are shown. */
#include "support.h"

#include "evenkeel/apply/explain.h"
#include "evenkeel/kube/api_error.h"

#include <string.h>

#define VALUE "hunter2"
#define MISMATCH "failed to create typed patch object (shop/s; /v1, Kind=Secret): "
#define NO_RIGHT "secrets \"s\" is forbidden: User \"deployer\" cannot patch resource \"secrets\""

static const struct {
    const char *name;
    bool (*holds)(const struct error *error);
} predicates[] = {
    {"not-found", api_is_not_found}, {"conflict", api_is_conflict},
    {"forbidden", api_is_forbidden}, {"lacks-right", api_lacks_right},
    {"expired", api_is_expired},     {"unreachable", api_is_unreachable},
    {"refusal", api_is_refusal},     {"mismatch", api_is_schema_mismatch},
    {"immutable", api_is_immutable},
};

/* The names of all predicates that hold. Takes over `error`. */
static char *meaning_of(struct error *error)
{
    struct buffer names = {0};

    for (size_t i = 0; i < ARRAY_SIZE(predicates); i++)
        if (predicates[i].holds(error))
            buffer_printf(&names, "%s%s", names.length > 0 ? " " : "", predicates[i].name);
    error_free(error);
    return buffer_take(&names);
}

static struct error *response(int code, const char *body)
{
    return api_error_from_response(code, body, strlen(body));
}

static void no_error_means_nothing(void **state UNUSED)
{
    assert_text(meaning_of(NULL), "");
}

static void trouble_that_may_pass_is_no_refusal(void **state UNUSED)
{
    assert_text(meaning_of(status_error(404, "not found")), "not-found");
    assert_text(meaning_of(status_error(409, "modified")), "conflict");
    assert_text(meaning_of(status_error(401, "Unauthorized")), "unreachable");
    assert_text(meaning_of(status_error(429, "slow down")), "unreachable");
    assert_text(meaning_of(error_of_kind(ERROR_NO_ANSWER, "timed out")), "unreachable");
    assert_text(meaning_of(response(502, "<html>Bad Gateway</html>")), "");
    assert_text(meaning_of(status_error(500, "failed calling webhook \"w\"")), "");
    assert_text(meaning_of(status_error(504, "Timeout: Too large resource version: 9")), "expired");
}

static void a_judgement_is_a_refusal_even_as_a_500(void **state UNUSED)
{
    assert_text(meaning_of(status_error(429, "admission webhook \"w\" denied the request: no")),
                "refusal");
    assert_text(meaning_of(status_error(500, MISMATCH ".x: field not declared")),
                "refusal mismatch");
    assert_text(meaning_of(status_error(500, "etcdserver: request is too large")), "refusal");
    assert_text(meaning_of(status_error(422, "spec.replicas: Invalid value: -1")), "refusal");
    assert_text(meaning_of(status_error(422, "spec.selector: field is immutable")),
                "refusal immutable");
}

static void rbac_is_told_from_admission(void **state UNUSED)
{
    assert_text(meaning_of(status_error(403, NO_RIGHT)), "forbidden lacks-right refusal");
    assert_text(meaning_of(status_error(403, "pods \"p\" is forbidden: exceeded quota")),
                "forbidden refusal");
}

static void a_response_gives_its_status_message_or_an_excerpt(void **state UNUSED)
{
    assert_error(response(404, "{\"kind\":\"Status\",\"message\":\"no such thing\"}"),
                 "no such thing");
    assert_error(response(503, "upstream\nis down"), "HTTP 503 upstream is down");
}

static struct error *explained(const char *type, struct error *error)
{
    explain_error(error, kind_rules_for(type));
    return error;
}

static void rewording_keeps_the_meaning(void **state UNUSED)
{
    assert_text(meaning_of(explained("/Secret", status_error(422, "data: field is immutable"))),
                "refusal immutable");
    assert_text(meaning_of(explained("/Secret", status_error(500, MISMATCH ".x: unknown"))),
                "refusal mismatch");
}

static void the_explanation_names_the_field_or_the_right(void **state UNUSED)
{
    assert_error(explained("/Secret", status_error(403, NO_RIGHT)), "\"deployer\" cannot patch");
    assert_error(
        explained("/Secret", status_error(500, MISMATCH ".data.pin: expected string, got 1")),
        ".data.pin: expected string");
    assert_error(
        explained("/ConfigMap", status_error(422, "ConfigMap \"c\" is invalid: data: " VALUE)),
        "data: " VALUE);
}

static void assert_withheld(struct error *error)
{
    explain_error(error, kind_rules_for("/Secret"));
    if (text_contains(error->message, VALUE))
        fail_msg("the value is in: %s", error->message);
    error_free(error);
}

static void no_value_of_a_secret_is_shown(void **state UNUSED)
{
    assert_withheld(
        status_error(500, MISMATCH ".data.pin: expected string, got &value{" VALUE "}"));
    assert_withheld(status_error(500, MISMATCH ".data: expected map, got &{" VALUE "}"));
    assert_withheld(
        status_error(500, MISMATCH ".list: duplicate entries for key [k=\"" VALUE "\"]"));
    assert_withheld(status_error(422, "Secret \"s\" is invalid: data[k]: Invalid value: " VALUE));
    assert_withheld(status_error(400, "admission webhook \"w\" denied the request: " VALUE));
    assert_withheld(status_error(403, "secrets \"s\" is forbidden: policy denies " VALUE));
    assert_withheld(status_error(500, "failed to convert new object: " VALUE));
}

/* A webhook or a policy chooses its own words and its own code. */
static void no_value_is_shown_when_admission_sounds_like_something_else(void **state UNUSED)
{
    assert_withheld(status_error(
        403, "admission webhook \"w\" denied the request: password \"" VALUE "\" cannot be used"));
    assert_withheld(status_error(403,
                                 "secrets \"s\" is forbidden: ValidatingAdmissionPolicy 'p' with"
                                 " binding 'b' denied request: \"" VALUE "\" cannot be used"));
    assert_withheld(
        status_error(409, "admission webhook \"w\" denied the request: " VALUE " is taken"));
    assert_withheld(status_error(401,
                                 "secrets \"s\" is forbidden: ValidatingAdmissionPolicy 'p' with"
                                 " binding 'b' denied request: " VALUE));
}

static void the_causes_of_an_invalid_secret_are_listed_without_their_messages(void **state UNUSED)
{
    OWNED(cJSON_Delete)
    cJSON *status = json_of("{'code': 422, 'reason': 'Invalid', 'message': '" VALUE "', 'details':"
                            " {'causes': [{'field': 'data[k]', 'reason': 'FieldValueInvalid',"
                            " 'message': '" VALUE "'}]}}");

    assert_withheld(api_error_from_status(status));
    assert_error(explained("/Secret", api_error_from_status(status)), "data[k]: FieldValueInvalid");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_error_means_nothing),
        cmocka_unit_test(trouble_that_may_pass_is_no_refusal),
        cmocka_unit_test(a_judgement_is_a_refusal_even_as_a_500),
        cmocka_unit_test(rbac_is_told_from_admission),
        cmocka_unit_test(a_response_gives_its_status_message_or_an_excerpt),
        cmocka_unit_test(rewording_keeps_the_meaning),
        cmocka_unit_test(the_explanation_names_the_field_or_the_right),
        cmocka_unit_test(no_value_of_a_secret_is_shown),
        cmocka_unit_test(no_value_is_shown_when_admission_sounds_like_something_else),
        cmocka_unit_test(the_causes_of_an_invalid_secret_are_listed_without_their_messages),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
