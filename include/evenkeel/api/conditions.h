/* The `metav1.Condition`s in the status of a Stack or a StackSet. */
#pragma once

#include "evenkeel/api/reason.h"
#include "evenkeel/base/json.h"

/* It owns its message. */
struct condition {
    const char *status;
    enum reason reason;
    char *message;
};

PRINTF_LIKE(3, 4)
struct condition condition_new(bool is_true, enum reason reason, const char *format, ...);

/* Those of a status that is being built. */
struct conditions {
    cJSON *array;
    const cJSON *previous; /* the status before, for the times of transition; may be NULL */
    int64_t generation;
    int64_t wall_ms;
};

/* Takes over the condition's message. */
void conditions_add(const struct conditions *conditions, const char *type,
                    struct condition condition);

/* NULL if the status has none of that type. */
const cJSON *conditions_find(const cJSON *status, const char *type);
bool conditions_hold(const cJSON *status, const char *type);
enum reason conditions_ready_reason(const cJSON *status);
