#include "evenkeel/payload/kinds.h"

#include "evenkeel/base/text.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/normalize.h"

#include <string.h>

#define ADMISSION "admissionregistration.k8s.io/"
#define RBAC "rbac.authorization.k8s.io/"
#define CLUSTER KIND_CLUSTER_SCOPED
#define REPLICATED (KIND_HAS_PODS | KIND_SCALABLE)
#define WEBHOOK (CLUSTER | KIND_GATE | KIND_WEBHOOK | KIND_CA_BUNDLES)

static const struct kind_rules table[] = {
    {"/Namespace", WAVE_FOUNDATIONS, .traits = CLUSTER | KIND_PROTECTED | KIND_GATE},
    {"apiextensions.k8s.io/CustomResourceDefinition", WAVE_FOUNDATIONS,
     CLUSTER | KIND_PROTECTED | KIND_SCHEMA | KIND_CA_BUNDLES, .health = health_of_definition},

    {"/Secret", WAVE_BUILT_IN, KIND_SECRET, .normalize = normalize_secret},
    {"/ServiceAccount", WAVE_BUILT_IN, .traits = KIND_GATE},
    {"/LimitRange", WAVE_BUILT_IN, .traits = KIND_GATE},
    {"/ResourceQuota", WAVE_BUILT_IN, .traits = KIND_GATE},
    {"/PersistentVolume", WAVE_BUILT_IN, CLUSTER | KIND_PROTECTED, .referred_to_as = "volumeName"},
    {"/PersistentVolumeClaim", WAVE_BUILT_IN, KIND_PROTECTED | KIND_CLAIM, health_of_claim,
     .referred_to_as = "claimName"},
    {"networking.k8s.io/IngressClass", WAVE_BUILT_IN, .traits = CLUSTER},
    {"node.k8s.io/RuntimeClass", WAVE_BUILT_IN, .traits = CLUSTER | KIND_GATE},
    {"scheduling.k8s.io/PriorityClass", WAVE_BUILT_IN, .traits = CLUSTER | KIND_GATE},
    {"storage.k8s.io/StorageClass", WAVE_BUILT_IN, .traits = CLUSTER | KIND_GATE},
    {RBAC "Role", WAVE_BUILT_IN, .traits = KIND_ROLE},
    {RBAC "ClusterRole", WAVE_BUILT_IN, CLUSTER | KIND_ROLE, .normalize = normalize_cluster_role},

    {RBAC "RoleBinding", WAVE_BINDINGS, .traits = KIND_BINDING},
    {RBAC "ClusterRoleBinding", WAVE_BINDINGS, .traits = CLUSTER | KIND_BINDING},

    {"/Pod", WAVE_WORKLOADS, .health = health_of_pod},
    {"/ReplicationController", WAVE_WORKLOADS, REPLICATED, .health = health_of_replica_set},
    {"apps/ReplicaSet", WAVE_WORKLOADS, REPLICATED, .health = health_of_replica_set},
    {"apps/Deployment", WAVE_WORKLOADS, REPLICATED, .health = health_of_deployment},
    {"apps/StatefulSet", WAVE_WORKLOADS, REPLICATED | KIND_STICKY_PODS,
     .health = health_of_stateful_set},
    {"apps/DaemonSet", WAVE_WORKLOADS, KIND_HAS_PODS, .health = health_of_daemon_set},
    {"batch/Job", WAVE_WORKLOADS, KIND_HAS_PODS | KIND_RUN_ONCE, .health = health_of_job},
    {"batch/CronJob", .wave = WAVE_WORKLOADS},

    {ADMISSION "MutatingWebhookConfiguration", WAVE_ADMISSION, .traits = WEBHOOK},
    {ADMISSION "ValidatingWebhookConfiguration", WAVE_ADMISSION, .traits = WEBHOOK},
    {ADMISSION "MutatingAdmissionPolicy", WAVE_ADMISSION, .traits = CLUSTER | KIND_GATE},
    {ADMISSION "MutatingAdmissionPolicyBinding", WAVE_ADMISSION, .traits = CLUSTER | KIND_GATE},
    {ADMISSION "ValidatingAdmissionPolicy", WAVE_ADMISSION, .traits = CLUSTER | KIND_GATE},
    {ADMISSION "ValidatingAdmissionPolicyBinding", WAVE_ADMISSION, .traits = CLUSTER | KIND_GATE},
    {"apiregistration.k8s.io/APIService", WAVE_ADMISSION, CLUSTER | KIND_CA_BUNDLES,
     .health = health_of_api_service},
};

static const struct kind_rules other_built_in = {"", .wave = WAVE_BUILT_IN};
static const struct kind_rules custom = {"", WAVE_CUSTOM, KIND_CUSTOM | KIND_SCALABLE,
                                         .health = health_of_custom_resource};

/* A CRD's group must hold a dot. Ending in k8s.io proves nothing: the Gateway API's does. */
static bool is_built_in(const char *group)
{
    return !text_contains(group, ".") ||
           text_is_one_of(group, CHOICES("certificates.k8s.io", "coordination.k8s.io",
                                         "discovery.k8s.io", "events.k8s.io",
                                         "flowcontrol.apiserver.k8s.io", "networking.k8s.io",
                                         "node.k8s.io", "resource.k8s.io", "storage.k8s.io"));
}

const struct kind_rules *kind_rules_for(const char *type)
{
    for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
        size_t length = strlen(table[i].type);

        if (strncmp(type, table[i].type, length) == 0 && (!type[length] || type[length] == '/'))
            return &table[i];
    }

    OWNED(free) char *group = key_group(type);
    return is_built_in(group) ? &other_built_in : &custom;
}

bool kind_is(const struct kind_rules *rules, unsigned any_of_traits)
{
    return (rules->traits & any_of_traits) != 0;
}
