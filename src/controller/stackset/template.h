/* From a StackSet's template and a cluster's Secret to the Stack for that cluster. */
#pragma once

#include "evenkeel/base/json.h"

/* What no cluster could make right. */
MUST_USE struct error *template_validate(const cJSON *template);

/* Whether a part of a template has a variable in it. */
bool template_varies(const cJSON *part);

/* "SET-CLUSTER", made to fit a Stack's name. */
char *template_member_name(const char *set, const char *cluster);

/* The manifest to apply. Its annotation ANNOTATION_TEMPLATE is a digest of the rest. */
MUST_USE struct error *template_render(const cJSON *set, const cJSON *secret, cJSON **stack);
