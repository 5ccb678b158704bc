/* An action's checks. Each is JSON as the Stack has it, with its defaults filled in. */
#pragma once

#include "evenkeel/base/json.h"
#include "evenkeel/kube/resource.h"

enum truth {
    TRUTH_UNKNOWN,
    TRUTH_FALSE,
    TRUTH_TRUE,
};

struct check_result {
    enum truth status;
    bool presumed; /* True only because the object's controller has said nothing */
    char *message;
};

/* Refuses what the CRD's schema cannot, and puts `namespace` where the check names none. */
MUST_USE struct error *check_normalize(cJSON *check, const char *namespace);

/* Of its object, taken to be namespaced; NULL for an exec. */
char *check_key(const cJSON *check);

/* Whether it is about the object of that key. */
bool check_is_about(const cJSON *check, const char *key);

/* "Deployment/web", or "exec in app=db". */
char *check_label(const cJSON *check, const char *home);

/* `settings` is the check's `object`. No value of a Secret gets into the message. */
struct check_result check_judge(const cJSON *settings, const struct resource *resource,
                                const cJSON *object);

PRINTF_LIKE(2, 3) struct check_result check_result_of(enum truth status, const char *format, ...);
