/* What a desired revision has to pass before an attempt at it begins. The planner and the status go
 * through the same list, so the status always names what the planner waits for. */
#pragma once

#include "evenkeel/plan/model.h"

struct closed_gate {
    struct obstacle obstacle; /* REASON_NONE if all gates are open; the caller frees its message */
    int64_t opens_ms;         /* on the steady clock; NEVER_MS if time alone does not open it */
};

/* The first gate in order that is closed. */
struct closed_gate gates_first_closed(const struct model *model);

/* The same, of those that hold up the dry run too. */
struct closed_gate gates_first_before_preflight(const struct model *model);

/* These take a model that has a desired revision. */
bool gate_needs_preflight(const struct model *model);
bool gate_is_approved(const struct model *model);
bool gate_awaits_approval(const struct model *model);
