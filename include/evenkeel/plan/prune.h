/* What becomes of an inventory entry that is not wanted any more. Every rule that stands between an
 * object and its deletion is in fate.c. */
#pragma once

#include "evenkeel/plan/model.h"

enum fate {
    FATE_UNKNOWN, /* more has to be learnt first */
    FATE_FORGET,  /* it is gone, or it is someone else's */
    FATE_HOLD,
    FATE_LEAVE,  /* a Job of a failed attempt, with its logs */
    FATE_RETAIN, /* maintained as a failed revision made it */
    FATE_RELEASE,
    FATE_DELETE,
};

/* By the object alone; fate_spare_supports() and fate_is_depended_on() may yet save it. */
enum fate fate_of(const struct model *model, const struct tracked *object,
                  const struct inventory_entry *entry);

/* For an object that stays: marks the Namespace and the CRD that would take it with them. */
void fate_spare_supports(struct model *model, const struct revision *wanted,
                         const struct tracked *object);

/* Whether any object of `wanted`, or the Stack itself, needs this protected object. */
bool fate_is_depended_on(struct model *model, const struct revision *wanted, const char *key);

/* Whether an object may be deleted and created, if an immutable field changes. `live` may be NULL.
 */
bool fate_may_replace(const struct model *model, const struct item *wanted,
                      const struct observation *live);

/* A forecast for a plan or a diff, which leaves aside what depends on the object. */
bool fate_would_prune(const struct model *model, const char *key, const struct observation *live);
