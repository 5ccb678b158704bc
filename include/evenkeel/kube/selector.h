/* Label selectors, in the form that a query takes. */
#pragma once

#include "evenkeel/base/error.h"
#include "evenkeel/base/json.h"

/* Of `{matchLabels, matchExpressions}`, of a plain map of labels, or of a string that is in that
 * form already. NULL if it would select everything. */
char *selector_text(const cJSON *selector);

/* For one that no schema has checked. A term that was passed over would select the wrong objects,
 * and so would no term at all. */
MUST_USE struct error *selector_validate(const cJSON *selector);
