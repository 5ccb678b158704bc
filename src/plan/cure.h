/* A dry run is judged against the cluster as it is, and not as the payload's earlier steps will
 * leave it. This tells which of its refusals those steps might cure. */
#pragma once

#include "evenkeel/plan/planner.h"

/* What the desired revision changes, summed up once for all its objects. */
struct changes {
    const struct planner *planner;
    uint64_t actions_with_workloads; /* that change a workload, a Job or a custom resource */
    uint64_t actions_with_hooks;     /* that run one before their other objects */
    struct list gates;               /* changed items that admit others or that bindings need */
    bool has_webhooks;
    bool changes_rights; /* of the Stack's own account */
};

void changes_init(struct changes *changes, const struct planner *planner);
void changes_done(struct changes *changes);
DEFINE_OWNED_VALUE(changes_done)

bool changes_might_cure(const struct changes *changes, const struct item *item,
                        const struct error *objection);
