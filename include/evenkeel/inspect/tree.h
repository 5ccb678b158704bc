/* A Stack's actions and objects, or a StackSet's waves and members, as JSON. Each node has `name`,
 * `status`, `reason` and `message`; an action or a wave also has `needs`. */
#pragma once

#include "evenkeel/inspect/view.h"

/* Adds `actions`, each with its `objects`. It loads the view. The objects are left out if the user
 * may not read the Secrets that list them. */
MUST_USE struct error *tree_of_stack(struct view *view, cJSON *tree, bool *lacks_objects);

/* Adds `waves`, each with its `members`. */
MUST_USE struct error *tree_of_stack_set(struct client client, const cJSON *set, cJSON *tree);
