/* Corrects what plain kubectl apply accepts in a manifest, and a server-side apply does not. Only
 * the server knows the schema, so its error says where. */
#pragma once

#include "evenkeel/base/json.h"
#include "evenkeel/base/list.h"

/* Of the entries of a list that have one key, keeps the last, unless an earlier one is in use. Adds
 * a warning for each key so corrected, for the caller to free. */
void correct_duplicates(cJSON *manifest, const struct error *error, struct list *warnings);

/* Removes the nulls that validation has refused, and says whether there were any. Other nulls may
 * have a meaning, as in a chart's values. */
bool correct_nulls(cJSON *manifest, const struct error *error);
