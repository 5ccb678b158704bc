/* Label selectors, in the form that a query takes. */
#pragma once

#include "evenkeel/base/json.h"

/* Of `{matchLabels, matchExpressions}`, of a plain map of labels, or of a string that is in that
 * form already. NULL if it would select everything. */
char *selector_text(const cJSON *selector);
