/* Reading and rewriting metadata.managedFields, where the server notes who set which field. */
#pragma once

#include "evenkeel/base/json.h"

/* The entry of our server-side applies, or NULL. */
const cJSON *managed_fields_ours(const cJSON *object);

/* Whether there is an entry of our own patches, or one of another manager's applies. */
bool managed_fields_show_our_patch(const cJSON *object);
bool managed_fields_show_other_apply(const cJSON *object);

/* Whether an entry holds the very field that a JSON pointer into `object` names. */
bool managed_fields_hold(const cJSON *entry, const cJSON *object, const char *pointer);

/* The first entry other than ours that holds the field, or NULL. */
const cJSON *managed_fields_other_holder(const cJSON *object, const char *pointer);

/* The other manager that wrote last, status aside, and not before we did. NULL if there is none. */
const char *managed_fields_last_writer(const cJSON *object);

bool managed_fields_is_kubectl(const cJSON *entry);

/* A new managedFields in which the fields of `managers`, which ends with NULL, and those of our
 * own patches are in our apply entry, at `api_version`. A field that we later leave out is then
 * removed, where it would otherwise stay in its old manager's name. */
cJSON *managed_fields_absorb(const cJSON *object, const char *const *managers,
                             const char *api_version);

/* The next two give a restored object's fields back to us. Whoever restored it holds all of them:
 * ours, the server's defaults and those that others had set. `applied` is the answer to a dry run
 * of our apply. */

/* A copy of the object's managedFields or, if it has none, those that an apply would assume. */
cJSON *managed_fields_of_restored(const cJSON *object, const cJSON *applied);

/* Changes those `entries` so that we alone hold the fields that are as our manifest has them, and
 * nobody holds their defaults. `replaced` is the answer to a dry run that replaced the whole object
 * with the manifest and `entries`, or NULL if that was refused. */
void managed_fields_reclaim(cJSON *entries, const cJSON *applied, const cJSON *replaced);
