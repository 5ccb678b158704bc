/* Leaving fields of a manifest to whoever else looks after them. */
#pragma once

#include "evenkeel/base/list.h"
#include "evenkeel/payload/kinds.h"

/* Changes `manifest` so that applying it leaves the field at `pointer` as it is in `live`. */
void yield_field(cJSON *manifest, const cJSON *live, const char *pointer);

/* Adds the pointers, for the caller to free, of the fields that a controller may be expected to
 * fill in: CA bundles, and the empty values of a Secret. */
void placeholders_find(const cJSON *manifest, const struct kind_rules *rules,
                       struct list *pointers);

/* Yields a placeholder if it has been filled in. */
void placeholder_yield(cJSON *manifest, const cJSON *live, const char *pointer);
