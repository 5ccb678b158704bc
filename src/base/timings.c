#include "evenkeel/base/timings.h"

#include "evenkeel/base/text.h"

#include <string.h>

#define VARIABLE "EVENKEEL_TIMINGS"

static struct {
    const char *name;
    int64_t duration_ms;
} timings[TIMING_COUNT] = {
    [TIMING_CONNECTION_PROBE] = {"connectionProbe", 15 * SECOND_MS},
    [TIMING_CONNECTION_CUT] = {"connectionCut", 32 * SECOND_MS},
    [TIMING_REMOTE_PROBE_TIMEOUT] = {"remoteProbeTimeout", 10 * SECOND_MS},
    [TIMING_RESTORE_CHECK] = {"restoreCheck", 30 * SECOND_MS},
    [TIMING_WATCH_BACKOFF] = {"watchBackoff", 5 * SECOND_MS},
    [TIMING_LEASE_DURATION] = {"leaseDuration", 15 * SECOND_MS},
    [TIMING_CREDENTIAL_FILES] = {"credentialFiles", 50 * SECOND_MS},
    [TIMING_CREDENTIAL_PLUGIN] = {"credentialPlugin", 30 * SECOND_MS},
    [TIMING_EXEC_TIMEOUT] = {"execTimeout", 30 * SECOND_MS},
    [TIMING_TASK_TIMEOUT] = {"taskTimeout", 5 * MINUTE_MS},
    [TIMING_NATS_ACK_WAIT] = {"natsAckWait", 10 * SECOND_MS},
    [TIMING_STATE_WAIT] = {"stateWait", MINUTE_MS},
    [TIMING_OPERATOR_SILENCE] = {"operatorSilence", 20 * SECOND_MS},
};

static struct error *set_timing(const char *name, const char *value)
{
    for (size_t i = 0; i < ARRAY_SIZE(timings); i++) {
        if (!text_equal(timings[i].name, name))
            continue;
        if (!duration_parse(text_or(value, ""), &timings[i].duration_ms) ||
            timings[i].duration_ms <= 0)
            return error_new(VARIABLE ": %s needs a duration above zero, such as 3s", name);
        return NULL;
    }
    return error_new(VARIABLE ": there is no timing named \"%s\"", name);
}

struct error *timings_load(void)
{
    OWNED(free) char *settings = text_copy(text_or(getenv(VARIABLE), NULL));
    char *rest = settings;

    for (char *value; (value = strsep(&rest, ","));) {
        const char *name = strsep(&value, "=");

        TRY(set_timing(name, value));
    }
    return NULL;
}

int64_t timing_ms(enum timing timing)
{
    return timings[timing].duration_ms;
}
