/* What becomes of an inventory entry that is not wanted any more. Every rule that stands between an
 * object and its deletion is in prune.c. */
#pragma once

#include "evenkeel/plan/model.h"

enum prune_decision {
    DECISION_UNKNOWN, /* more has to be learnt first */
    DECISION_FORGET,  /* it is gone, or it is someone else's */
    DECISION_HOLD,
    DECISION_LEAVE,  /* in the inventory: a failed attempt's Job, or one whose kind is not served */
    DECISION_RETAIN, /* maintained as a failed revision made it */
    DECISION_RELEASE,
    DECISION_DELETE,
};

/* By the object alone; prune_spare_containers() and prune_is_depended_on() may yet save it. */
enum prune_decision prune_decide(const struct model *model, const struct tracked *object,
                                 const struct inventory_entry *entry);

/* For an object that stays: marks the Namespace and the CRD that would take it with them. */
void prune_spare_containers(struct model *model, const struct revision *wanted,
                            const struct tracked *object);

/* Whether any object of `wanted`, or the Stack itself, needs this protected object. */
bool prune_is_depended_on(struct model *model, const struct revision *wanted, const char *key);

/* Whether an object may be deleted and created, if an immutable field changes. `live` may be NULL.
 */
bool prune_allows_replacing(const struct model *model, const struct item *wanted,
                            const struct observation *live);

/* A forecast for a plan or a diff, which leaves aside what depends on the object. */
bool prune_would_delete(const struct model *model, const char *key, const struct observation *live);
