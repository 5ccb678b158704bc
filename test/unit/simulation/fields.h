/* Merge patches, server-side apply and managedFields, with every list taken as atomic. */
#pragma once

#include "evenkeel/base/json.h"

/* RFC 7386. */
void merge_patch(cJSON *object, const cJSON *patch);

/* Gives `manager` the fields in which `after` differs from `before`, which may be NULL. */
void fields_record_update(cJSON *after, const cJSON *before, const char *manager, const char *time);

/* The object after a forced apply by the operator. `before` may be NULL. */
cJSON *fields_apply(const cJSON *before, const cJSON *manifest, const char *time);
