/* Which objects of a Stack give its own account its rights. */
#pragma once

#include "evenkeel/plan/model.h"

/* Adds the key of each binding in `revision` that names the account, with a NULL value, and of each
 * role that such a binding refers to, with the binding's key, lent, as its value. */
void grants_find(const struct revision *revision, const struct stack_spec *spec,
                 struct map *grants);
