/* Whether an object does what its spec asks, judged from the object alone. With automatic
 * rollback, a false "healthy" lets a bad update through and a false "failed" undoes a good one. */
#pragma once

#include "evenkeel/base/clock.h"
#include "evenkeel/base/json.h"

/* For a controller to say something about a custom resource that has just been written. */
#define SILENCE_PATIENCE_MS (3 * SECOND_MS)

enum health_state {
    HEALTH_HEALTHY,
    HEALTH_PRESUMED, /* nothing speaks against it, but its controller may not have looked yet */
    HEALTH_PROGRESSING,
    HEALTH_FAILED, /* waiting will not help */
};

struct health {
    enum health_state state;
    bool serving;  /* some of its Pods are ready, or none are wanted */
    bool finished; /* it has run to its end, for better or worse */
    char message[200];
};

/* `has_status` says that the kind has a status subresource. */
typedef struct health (*health_rule)(const cJSON *object, bool has_status);

struct health health_of_deployment(const cJSON *object, bool has_status);
struct health health_of_stateful_set(const cJSON *object, bool has_status);
struct health health_of_daemon_set(const cJSON *object, bool has_status);
struct health health_of_replica_set(const cJSON *object, bool has_status);
struct health health_of_job(const cJSON *object, bool has_status);
struct health health_of_pod(const cJSON *object, bool has_status);
struct health health_of_claim(const cJSON *object, bool has_status);
struct health health_of_definition(const cJSON *object, bool has_status);
struct health health_of_api_service(const cJSON *object, bool has_status);
struct health health_of_custom_resource(const cJSON *object, bool has_status);

/* The entry of status.conditions with that type, or NULL. */
const cJSON *condition_find(const cJSON *object, const char *type);
bool condition_is(const cJSON *object, const char *type, const char *status);

/* What keeps a Pod from running, such as "ImagePullBackOff". NULL while it is merely starting. */
const char *pod_trouble(const cJSON *pod);
