/* A Stack's status, as a function of the model and the plan. Equal states give equal JSON, which is
 * why a Stack at rest is not written to. */
#pragma once

#include "evenkeel/plan/plan.h"

/* `previous` may be NULL. It gives the conditions that have not changed their transition times. */
cJSON *status_build(struct model *model, const struct plan *plan, const cJSON *previous);

/* For when the ledger cannot be had: `previous`, with Ready saying why. */
cJSON *status_blocked(const struct model *model, enum reason reason, const char *message,
                      const cJSON *previous);

/* For when the cluster cannot be asked: `previous`, with all that depends on it Unknown. */
cJSON *status_cut_off(const struct model *model, const struct obstacle *obstacle,
                      const cJSON *previous);

/* conditions.c */
cJSON *conditions_build(struct model *model, const struct plan *plan, const cJSON *previous);
cJSON *conditions_blocked(const struct model *model, enum reason reason, const char *message,
                          const cJSON *previous);
cJSON *conditions_cut_off(const struct model *model, const struct obstacle *obstacle,
                          const cJSON *previous);
