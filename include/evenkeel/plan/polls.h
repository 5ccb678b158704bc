/* What a Stack knows of its checks. They run elsewhere and at their own pace, so each run has a
 * number, and the result of one that has been overtaken is dropped. */
#pragma once

#include "evenkeel/base/hash.h"
#include "evenkeel/base/json.h"
#include "evenkeel/base/map.h"
#include "evenkeel/payload/check.h"

struct poll {
    struct check_result result; /* its message is NULL until there is one */
    uint64_t run;               /* under way, or 0 */
    unsigned runs;              /* in a row that were not True */
    unsigned epoch;             /* in which the last run began */
    bool queued;                /* that run has no thread yet */
    int64_t silent_since_ms;    /* of the object's controller, or 0 */
    int64_t due_ms;
};

/* A zeroed one is ready for use. */
struct polls {
    struct digest revision; /* with `attempt`, what the results are about */
    int64_t attempt;
    struct map by_place; /* "ACTION/INDEX" to struct poll */
    unsigned running;    /* overtaken runs included */
};

/* To be started once the plan is carried out. */
struct check_run {
    struct poll *poll;
    const cJSON *check; /* lent by the revision */
};

/* Forgets everything if it was about another revision or attempt. */
void polls_select_attempt(struct polls *polls, const struct digest *revision, int64_t attempt);

/* Made on first use. */
struct poll *polls_at(struct polls *polls, size_t action, size_t index);
void polls_forget(struct polls *polls, size_t action, size_t index);

/* Returns the number of the run. */
uint64_t polls_start(struct polls *polls, struct poll *poll, unsigned epoch);

/* Takes over the result's message. With none, it only says that the run has begun. */
void polls_hear(struct polls *polls, uint64_t run, struct check_result result, int64_t now_ms);

void polls_done(struct polls *polls);
