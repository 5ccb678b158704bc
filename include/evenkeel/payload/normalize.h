/* Makes a manifest fit to be applied again and again, with the same result each time. */
#pragma once

#include "evenkeel/base/json.h"

/* Checks that it has an apiVersion, a kind and a usable name, and drops what the server sets. */
MUST_USE struct error *normalize_object(cJSON *object);

MUST_USE struct error *normalize_secret(cJSON *object);
MUST_USE struct error *normalize_cluster_role(cJSON *object);
