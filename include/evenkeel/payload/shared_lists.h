/* Lists that controllers add entries to, though the API server treats each as one value, such as a
 * ServiceAccount's imagePullSecrets. An apply replaces such a list whole, so it has to restate the
 * entries that are to stay. */
#pragma once

#include "evenkeel/base/json.h"

/* Hashes of the entries that we restate for others. Once we have written the list, managedFields
 * no longer tell them from ours. */
#define ANNOTATION_KEPT_ENTRIES "evenkeel.dev/kept-entries"

/* Whether others may have entries in such a list. `object` may be metadata alone. */
bool shared_lists_in_use(const cJSON *object);

/* Adds to `manifest` the entries that controllers have added to `live`. `previous` is the manifest
 * that was last applied, or NULL if that is `manifest` itself. */
void shared_lists_merge(cJSON *manifest, const cJSON *previous, const cJSON *live);
