#include "support.h"

#include "evenkeel/payload/kinds.h"

#define DEPLOYMENT "apps/Deployment"
#define STATEFUL_SET "apps/StatefulSet"
#define DAEMON_SET "apps/DaemonSet"
#define JOB "batch/Job"
#define WIDGET "example.com/Widget"

#define ALL_READY "'replicas': 1, 'updatedReplicas': 1, 'availableReplicas': 1"
#define DEADLINE_EXCEEDED                                                                          \
    "'conditions': [{'type': 'Progressing', 'status': 'False',"                                    \
    " 'reason': 'ProgressDeadlineExceeded'}]"

/* Of an object at generation 2. `spec` and `status` are members, without their braces. */
static struct health judge(const char *type, const char *spec, const char *status)
{
    OWNED(cJSON_Delete)
    cJSON *object =
        json_of("{'metadata': {'generation': 2}, 'spec': {%s}, 'status': {%s}}", spec, status);

    return kind_rules_for(type)->health(object, true);
}

#define assert_state(expected, type, spec, status)                                                 \
    assert_int_equal(judge(type, spec, status).state, expected)

static void a_status_of_the_generation_before_is_not_healthy_yet(void **state UNUSED)
{
    assert_state(HEALTH_HEALTHY, DEPLOYMENT, "", "'observedGeneration': 2, " ALL_READY);
    assert_state(HEALTH_PROGRESSING, DEPLOYMENT, "", "'observedGeneration': 1, " ALL_READY);
    assert_state(HEALTH_PROGRESSING, STATEFUL_SET, "", "'observedGeneration': 1, " ALL_READY);
    assert_state(HEALTH_PROGRESSING, DAEMON_SET, "", "'observedGeneration': 1");
    assert_state(HEALTH_PROGRESSING, WIDGET, "",
                 "'conditions': [{'type': 'Ready', 'status': 'True', 'observedGeneration': 1}]");
}

static void an_old_pod_serves_but_does_not_make_a_rollout_healthy(void **state UNUSED)
{
    struct health health = judge(DEPLOYMENT, "",
                                 "'observedGeneration': 2, 'replicas': 2,"
                                 " 'updatedReplicas': 1, 'availableReplicas': 1");

    assert_int_equal(health.state, HEALTH_PROGRESSING);
    assert_true(health.serving);
    assert_false(judge(DEPLOYMENT, "", "'observedGeneration': 2").serving);
}

static void a_missed_deadline_fails_only_its_own_generation(void **state UNUSED)
{
    assert_state(HEALTH_FAILED, DEPLOYMENT, "", "'observedGeneration': 2, " DEADLINE_EXCEEDED);
    assert_state(HEALTH_PROGRESSING, DEPLOYMENT, "", "'observedGeneration': 1, " DEADLINE_EXCEEDED);
}

static void what_is_not_meant_to_roll_out_is_healthy(void **state UNUSED)
{
    static const char on_delete[] = "'updateStrategy': {'type': 'OnDelete'}";

    assert_state(HEALTH_HEALTHY, STATEFUL_SET, on_delete, "'observedGeneration': 2");
    assert_state(HEALTH_HEALTHY, DAEMON_SET, on_delete,
                 "'observedGeneration': 2, 'desiredNumberScheduled': 3");
    assert_state(HEALTH_HEALTHY, DEPLOYMENT, "'paused': true", "'observedGeneration': 2");
    assert_state(HEALTH_HEALTHY, DEPLOYMENT, "'replicas': 0", "'observedGeneration': 2");
    assert_state(HEALTH_HEALTHY, JOB, "'suspend': true", "");
    assert_false(judge(JOB, "'suspend': true", "").finished);
}

static void a_partition_holds_pods_back_on_purpose(void **state UNUSED)
{
    static const char one_of_three[] =
        "'observedGeneration': 2, 'replicas': 3, 'updatedReplicas': 1, 'availableReplicas': 3";

    assert_state(HEALTH_PROGRESSING, STATEFUL_SET, "'replicas': 3", one_of_three);
    assert_state(HEALTH_HEALTHY, STATEFUL_SET,
                 "'replicas': 3, 'updateStrategy': {'rollingUpdate': {'partition': 2}}",
                 one_of_three);
}

static void a_job_is_healthy_only_once_it_is_complete(void **state UNUSED)
{
    struct health started = judge(JOB, "", "'startTime': '2024-01-01T00:00:00Z', 'active': 1");
    struct health complete =
        judge(JOB, "", "'conditions': [{'type': 'Complete', 'status': 'True'}]");
    struct health failed = judge(JOB, "",
                                 "'conditions': [{'type': 'Failed', 'status': 'True',"
                                 " 'reason': 'BackoffLimitExceeded'}]");

    assert_int_equal(started.state, HEALTH_PROGRESSING);
    assert_false(started.finished);
    assert_int_equal(complete.state, HEALTH_HEALTHY);
    assert_true(complete.finished);
    assert_int_equal(failed.state, HEALTH_FAILED);
    assert_true(failed.finished);
    assert_string_equal(failed.message, "BackoffLimitExceeded");
}

static void a_failed_pod_has_failed(void **state UNUSED)
{
    assert_state(HEALTH_FAILED, "/Pod", "", "'phase': 'Failed'");
    assert_state(HEALTH_PROGRESSING, "/Pod", "", "'phase': 'Running'");
    assert_state(HEALTH_HEALTHY, "/Pod", "", "'phase': 'Succeeded'");
}

static char *trouble_of(const char *status)
{
    OWNED(cJSON_Delete) cJSON *pod = json_of("{'status': {%s}}", status);

    return text_copy(pod_trouble(pod));
}

static void a_pod_says_what_keeps_it_from_running(void **state UNUSED)
{
    assert_text(
        trouble_of("'containerStatuses': [{'state': {'waiting': {'reason': 'ErrImagePull'}}}]"),
        "ImagePullBackOff");
    assert_text(trouble_of("'initContainerStatuses': [{'restartCount': 2,"
                           " 'state': {'terminated': {'exitCode': 1}}}]"),
                "CrashLoopBackOff");
    assert_text(trouble_of("'conditions': [{'type': 'PodScheduled', 'status': 'False',"
                           " 'reason': 'Unschedulable'}]"),
                "Unschedulable");
    assert_null(trouble_of("'containerStatuses': [{'state': {'waiting':"
                           " {'reason': 'ContainerCreating'}}}]"));
}

static void a_silent_custom_resource_is_presumed_healthy_if_it_could_speak(void **state UNUSED)
{
    OWNED(cJSON_Delete) cJSON *silent = json_of("{'metadata': {'generation': 1}}");

    assert_int_equal(health_of_custom_resource(silent, true).state, HEALTH_PRESUMED);
    assert_int_equal(health_of_custom_resource(silent, false).state, HEALTH_HEALTHY);
}

static void a_custom_resource_is_read_by_its_conditions(void **state UNUSED)
{
    assert_state(HEALTH_HEALTHY, WIDGET, "",
                 "'observedGeneration': 2, 'conditions': [{'type': 'Ready', 'status': 'True'}]");
    assert_state(HEALTH_PROGRESSING, WIDGET, "",
                 "'conditions': [{'type': 'Ready', 'status': 'False'}]");
    assert_state(HEALTH_PROGRESSING, WIDGET, "",
                 "'conditions': [{'type': 'Reconciling', 'status': 'True'}]");
    assert_state(HEALTH_FAILED, WIDGET, "",
                 "'conditions': [{'type': 'Stalled', 'status': 'True'}]");
}

/* Whether it waits for its first consumer is for an inspection to find out. */
static void a_claim_is_healthy_once_bound(void **state UNUSED)
{
    assert_state(HEALTH_PROGRESSING, "/PersistentVolumeClaim", "", "'phase': 'Pending'");
    assert_state(HEALTH_HEALTHY, "/PersistentVolumeClaim", "", "'phase': 'Bound'");
    assert_state(HEALTH_FAILED, "/PersistentVolumeClaim", "", "'phase': 'Lost'");
}

static void a_definition_is_healthy_once_established(void **state UNUSED)
{
    static const char type[] = "apiextensions.k8s.io/CustomResourceDefinition";

    assert_state(HEALTH_PROGRESSING, type, "", "");
    assert_state(HEALTH_HEALTHY, type, "",
                 "'conditions': [{'type': 'Established', 'status': 'True'}]");
    assert_state(HEALTH_FAILED, type, "",
                 "'conditions': [{'type': 'NamesAccepted', 'status': 'False'}]");
}

static void a_service_needs_no_address_to_be_healthy(void **state UNUSED)
{
    assert_null(kind_rules_for("/Service")->health);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_status_of_the_generation_before_is_not_healthy_yet),
        cmocka_unit_test(an_old_pod_serves_but_does_not_make_a_rollout_healthy),
        cmocka_unit_test(a_missed_deadline_fails_only_its_own_generation),
        cmocka_unit_test(what_is_not_meant_to_roll_out_is_healthy),
        cmocka_unit_test(a_partition_holds_pods_back_on_purpose),
        cmocka_unit_test(a_job_is_healthy_only_once_it_is_complete),
        cmocka_unit_test(a_failed_pod_has_failed),
        cmocka_unit_test(a_pod_says_what_keeps_it_from_running),
        cmocka_unit_test(a_silent_custom_resource_is_presumed_healthy_if_it_could_speak),
        cmocka_unit_test(a_custom_resource_is_read_by_its_conditions),
        cmocka_unit_test(a_claim_is_healthy_once_bound),
        cmocka_unit_test(a_definition_is_healthy_once_established),
        cmocka_unit_test(a_service_needs_no_address_to_be_healthy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
