/* What an update would do with an object. Preflight, status.plan and diff all ask here, so that
 * what they show is what then happens. `live` is NULL for an object that is missing. */
#pragma once

#include "evenkeel/plan/model.h"

/* Whether it is a Job that has succeeded, and does not run again. */
bool forecast_is_done(const struct model *model, const struct revision *revision,
                      const struct item *item);

/* Whether the update would not write it, whatever its manifest says. */
bool forecast_leaves_alone(const struct model *model, const struct revision *revision,
                           const struct item *item, const struct observation *live);

/* Whether it would be deleted and created, if an immutable field changes. */
bool forecast_may_replace(const struct model *model, const struct item *item,
                          const struct observation *live);

/* The revision that last wrote the object, if it is in memory and has another manifest for it. */
const struct revision *forecast_previous(const struct model *model, const struct revision *revision,
                                         const struct item *item);

enum removal_forecast {
    FORECAST_UNTOUCHED, /* it is missing, held, or someone else's */
    FORECAST_RELEASED,
    FORECAST_PRUNED,
};

/* For an object that leaves the payload. What depends on it is left aside. */
enum removal_forecast forecast_removal(const struct model *model, const char *key,
                                       const struct observation *live);
