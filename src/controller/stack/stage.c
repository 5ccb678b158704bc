#include "stages.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#define FIRST_RETRY_MS 50

struct stage_result stage_done(int64_t wake_ms)
{
    return (struct stage_result){.outcome = STAGE_DONE, .wake_ms = wake_ms};
}

struct stage_result stage_waiting(enum reason reason, char *message, int64_t wake_ms)
{
    return (struct stage_result){STAGE_WAITING, wake_ms, .obstacle = {reason, message}};
}

struct stage_result stage_degraded(struct error *error, int64_t wake_ms)
{
    return (struct stage_result){error ? STAGE_DEGRADED : STAGE_DONE, wake_ms, .error = error};
}

struct stage_result stage_abort(struct error *error)
{
    return (struct stage_result){error ? STAGE_ABORT : STAGE_DONE, NEVER_MS, .error = error};
}

struct stage_result stage_blocked(enum reason reason, struct error *error)
{
    struct stage_result result = stage_abort(error);

    if (error && !api_is_transient(error) && !api_is_conflict(error))
        obstacle_set(&result.obstacle, reason, text_copy(error->message));
    return result;
}

int64_t stage_retry_note_failure(struct stage_retry *retry, int64_t now_ms, int64_t longest_ms)
{
    retry->due_ms = now_ms + backoff_ms(FIRST_RETRY_MS, retry->failures++, longest_ms);
    return retry->due_ms;
}
