/* Runs a command in a Pod, over WebSocket. It takes its thread until the command ends or the
 * deadline passes, so it is not for workers. */
#pragma once

#include "evenkeel/base/clock.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/kube/client.h"

#define EXEC_TIMEOUT_MS timing_ms(TIMING_EXEC_TIMEOUT)

struct exec_target {
    const char *namespace;
    const char *pod;
    const char *container;
    const cJSON *command; /* an array of strings */
};

/* An error means that the exit code could not be found out. The output is dropped unread. */
MUST_USE struct error *exec_run(struct client client, struct exec_target target, int *exit_code);
