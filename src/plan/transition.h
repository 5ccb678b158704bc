/* What status needs to know about when the history will move on. */
#pragma once

#include "evenkeel/base/duration.h"
#include "evenkeel/plan/model.h"

#define LONGEST_RETRY_DELAY_MS HOUR_MS

/* Whether the cluster is at the desired revision, with nothing left to try. */
bool transition_has_arrived(const struct model *model);

/* Whether the newest entry of the history is of the desired revision. */
bool transition_desires_newest(const struct model *model);

/* Whether the desired revision has failed onFailure.maxAttempts times. */
bool transition_is_exhausted(const struct model *model);

/* When a failed attempt is tried again, on the wall clock; NEVER_MS if none is waiting. */
int64_t transition_next_attempt_ms(const struct model *model);

/* When a refused preflight is tried again, on the steady clock. */
int64_t preflight_retry_ms(const struct model *model);
