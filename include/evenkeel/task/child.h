/* Runs a task in an evenkeel-render of its own: with a clean environment, a private folder and a
 * limit on its time. It limits its own memory. */
#pragma once

#include "evenkeel/base/clock.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/task/message.h"

#include <stdatomic.h>

#define TASK_TIMEOUT_MS timing_ms(TIMING_TASK_TIMEOUT)

/* Called several times a second while a task runs. False gives the task up. */
struct patience {
    bool (*lasts)(void *context);
    void *context;
};

/* An error means that there is no result. A task that fails has one, which says why. */
MUST_USE struct error *child_run(const struct task_message *task, struct patience patience,
                                 struct task_message **result);
