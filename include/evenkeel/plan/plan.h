/* What to do next and how things stand: the result of deciding. There is one planner. An update
 * aims at the new revision, a rollback at the completed one, and a deletion at nothing. */
#pragma once

#include "evenkeel/apply/outcome.h"
#include "evenkeel/plan/model.h"

enum purpose {
    PURPOSE_LEARN,
    PURPOSE_PREFLIGHT,
    PURPOSE_ROLL_OUT,
    PURPOSE_RESTORE,
    PURPOSE_REPAIR,
    PURPOSE_VERIFY, /* there is no sign of drift, so there is no hurry */
    PURPOSE_REMOVE,
};

struct step {
    enum verb verb;
    enum purpose purpose;
    struct tracked *object;
    const struct revision *revision; /* with `item`, what the object should be; else both NULL */
    const struct item *item;
    bool may_replace;
    bool may_delete_stuck_pods;
    const struct tracked *companion;
};

struct action_result {
    enum truth status;
    enum reason reason;
    char *message;
    bool failed; /* for good, or by its timeout */
};

struct plan {
    struct list steps;
    struct list checks; /* struct check_run */
    int64_t wake_ms;

    const struct revision *revision; /* that the results are about, or NULL */
    struct action_result results[ACTION_LIMIT];
    bool listing; /* a watch or a check is starting, so the results may be wrong for a moment */

    struct list held;      /* keys, lent */
    struct list differing; /* struct tracked, in Report mode */

    size_t removals_left;
    struct obstacle removal;
    size_t changes_left; /* that a rollback has yet to undo */
    char *undo_problem;  /* what keeps it from the first of them, or NULL */
};

/* Moves the history on where it can, and plans one bounded batch of steps. The ledger then
 * announces them, and must be stored before they are taken. */
void decide(struct model *model, struct plan *plan);

/* Plans for these objects alone, with no results, for a model that only maintains. */
void decide_for(struct model *model, const struct map *keys, struct plan *plan);

/* Takes in what came of a step. */
void record(struct model *model, const struct step *step, struct outcome *outcome);

/* Whether any step is more than a routine verification. */
bool plan_is_busy(const struct plan *plan);

/* Whether the step deletes anything. */
bool step_deletes(const struct step *step);

/* The first action in order that failed or, if none did, that is not True; NULL if all are True.
 * `name` may be NULL. */
const struct action_result *plan_first_trouble(const struct plan *plan, const char **name);

void plan_done(struct plan *plan);
DEFINE_OWNED_VALUE(plan_done)
