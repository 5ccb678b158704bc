/* The three ways in which an object is looked after: it is maintained, it is maintained but never
 * rolled back (a protected kind), or it runs once (a Job). prune.c has the rules for deleting each.
 */
#pragma once

#include "evenkeel/plan/planner.h"

/* The functions from `is_done` on may be NULL. */
struct lifecycle {
    bool is_maintained;      /* it is repaired, and drift.ignore applies to it */
    bool is_announced_early; /* in the ledger, before the batch that writes it */

    /* For an object whose kind can be observed. */
    struct finding (*plan)(struct planner *planner, const struct goal *goal);

    /* For an object of the revision that is being applied. `is_open` says that its turn has come.
     */
    struct finding (*plan_in_attempt)(struct planner *planner, struct goal *goal, bool is_open);

    /* Whether nothing is ever to be done again for this manifest. */
    bool (*is_done)(const struct model *model, const struct revision *revision,
                    const struct item *item);

    /* The revision to keep it at after a failed update, where that is not the completed one. */
    const struct revision *(*keep_at)(struct planner *planner, const char *key);

    /* Adds to the entry that announces a write. True if the ledger has to be stored for that. */
    bool (*announce)(struct model *model, const struct step *step, struct inventory_entry *entry);

    void (*record_apply)(struct model *model, const struct step *step,
                         const struct outcome *outcome);

    /* True if the failure is an answer in itself, and calls for no retry. */
    bool (*record_failure)(struct model *model, const struct step *step, const struct error *error);
};

extern const struct lifecycle lifecycle_of_jobs;
extern const struct lifecycle lifecycle_of_protected;

const struct lifecycle *lifecycle_for(const struct kind_rules *rules);
