#include "lifecycle.h"

static const struct lifecycle lifecycle_of_maintained = {
    .is_maintained = true,
    .is_announced_early = true,
    .plan = plan_maintained,
    .plan_in_attempt = plan_maintained_in_attempt,
};

const struct lifecycle *lifecycle_for(const struct kind_rules *rules)
{
    if (kind_is(rules, KIND_RUN_ONCE))
        return &lifecycle_of_jobs;
    return kind_is(rules, KIND_PROTECTED) ? &lifecycle_of_protected : &lifecycle_of_maintained;
}
