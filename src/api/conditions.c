#include "evenkeel/api/conditions.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"

#define MESSAGE_LIMIT 1024

/* The clocks of two replicas may differ by this much. */
#define CLOCK_SKEW_MS MINUTE_MS

struct condition condition_new(bool is_true, enum reason reason, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *message = text_vformat(format, arguments);
    va_end(arguments);
    return (struct condition){is_true ? "True" : "False", reason, message};
}

const cJSON *conditions_find(const cJSON *status, const char *type)
{
    return json_find(json_member(status, "conditions"), "type", type);
}

bool conditions_hold(const cJSON *status, const char *type)
{
    return text_equal(json_string(conditions_find(status, type), "status"), "True");
}

enum reason conditions_ready_reason(const cJSON *status)
{
    return reason_from_name(json_string(conditions_find(status, "Ready"), "reason"));
}

/* A time in the future was written by a wrong clock. A StackSet would soak until then. */
static int64_t transition_time_ms(const struct conditions *conditions, const char *type,
                                  const char *status)
{
    const cJSON *before = conditions_find(conditions->previous, type);
    int64_t since_ms = 0;

    if (text_equal(json_string(before, "status"), status) &&
        timestamp_parse(json_string(before, "lastTransitionTime"), &since_ms) &&
        since_ms <= conditions->wall_ms + CLOCK_SKEW_MS)
        return since_ms;
    return conditions->wall_ms;
}

void conditions_add(const struct conditions *conditions, const char *type,
                    struct condition condition)
{
    OWNED(free) char *message = condition.message;
    OWNED(free) char *line = text_one_line(message, MESSAGE_LIMIT);
    cJSON *entry = json_append_object(conditions->array);

    json_set_string(entry, "type", type);
    json_set_string(entry, "status", condition.status);
    json_set_string(entry, "reason", reason_name(condition.reason));
    cJSON_AddStringToObject(entry, "message", line);
    json_set_integer(entry, "observedGeneration", conditions->generation);
    json_set_string(entry, "lastTransitionTime",
                    timestamp_of(transition_time_ms(conditions, type, condition.status)).text);
}
