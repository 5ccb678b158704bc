/* What the parts of the planner share. */
#pragma once

#include "evenkeel/plan/plan.h"

#define VERIFICATIONS_PER_PASS 16

struct planner {
    struct model *model;
    struct plan *plan;
    const struct revision *completed;
    const struct revision *partial;
    size_t verifications;
};

enum intent {
    INTENT_ROLL_OUT, /* it changes with the revision being applied */
    INTENT_RESTORE,  /* it goes back to the completed revision */
    INTENT_REQUIRE,  /* it does not change, but the revision being applied needs it */
    INTENT_KEEP,
};

/* An object as some revision wants it. */
struct goal {
    enum intent intent;
    const struct revision *revision;
    const struct item *item;
    struct tracked *object;
    const struct inventory_entry *entry; /* or NULL */
};

/* From best to worst. An action reports its worst. */
enum verdict {
    VERDICT_HEALTHY,
    VERDICT_UNREACHED, /* its turn has not come */
    VERDICT_PENDING,   /* it is about to be written */
    VERDICT_UNKNOWN,
    VERDICT_UNHEALTHY,
    VERDICT_ERRING, /* a write fails, and may yet succeed */
    VERDICT_FAILED,
};

struct finding {
    enum verdict verdict;
    enum reason reason;
    const char *detail; /* lent */
    const char *detail_suffix;
    bool holds_wave;  /* the next wave has to wait for it */
    bool cites_place; /* the manifest is at fault */
    struct goal goal;
};

#define FOUND_HEALTHY ((struct finding){.verdict = VERDICT_HEALTHY})

void planner_wake_at(struct planner *planner, int64_t steady_ms);
struct step *planner_add(struct planner *planner, enum verb verb, enum purpose purpose,
                         const struct goal *goal);
struct goal planner_goal(struct planner *planner, enum intent intent,
                         const struct revision *revision, const struct item *item);

/* Whether to wait before trying that manifest again, or a removal for 0. Arranges to be woken. */
bool planner_backs_off(struct planner *planner, struct tracked *object, uint64_t manifest_hash);

/* The same for any retry state, which may be NULL. */
bool planner_waits_to_retry(struct planner *planner, const struct retry_state *retry,
                            uint64_t manifest_hash);

void planner_list_if_held(struct planner *planner, const struct tracked *object);

/* Notes that a rollback has yet to write or delete the object. `why` is NULL if nothing is wrong.
 */
void planner_note_not_undone(struct planner *planner, const char *key, const char *why);

/* For an object that no watch shows: looks it up again now and then. */
void planner_keep_looking(struct planner *planner, const struct goal *goal);

/* Advances a stopwatch, and says whether it has passed its limit. */
bool planner_time(struct planner *planner, struct stopwatch *watch, bool running, int64_t limit_ms);

/* plan_object.c */
struct finding plan_object(struct planner *planner, const struct goal *goal);
struct finding plan_maintained(struct planner *planner, const struct goal *goal);
struct finding plan_write(struct planner *planner, enum verb verb, const struct goal *goal);
struct finding finding_pending(const struct goal *goal, const char *detail);

/* Plans what comes before any write: waiting out a hold, a back-off or a deletion, looking the
 * object up, and adopting it. False if none of that is needed, so that it is known to be absent or
 * ours. */
bool plan_preliminaries(struct planner *planner, const struct goal *goal, struct finding *finding);

/* plan_health.c */
struct finding plan_health(struct planner *planner, const struct goal *goal,
                           const struct observation *seen);
void plan_inspection(struct planner *planner, const struct goal *goal);
bool is_worth_inspecting(const struct goal *goal);

/* plan_checks.c. `result` is that of the action's objects, and is made that of the action. True
 * while a check waits for its turn to run. */
bool plan_checks(struct planner *planner, size_t action, struct action_result *result);
bool is_judged_by_check(const struct goal *goal);

/* What was found before the action's objects were in place is about something else. */
void forget_checks(struct model *model, const struct revision *revision, size_t action);

/* plan_job.c: what the ledger calls a run of this manifest. */
uint64_t job_run_of(const struct revision *revision, const struct item *item);

/* claim.c */
enum claim {
    CLAIM_OURS,
    CLAIM_UNMARKED, /* ours, but someone has removed a mark */
    CLAIM_ADOPTABLE,
    CLAIM_REFUSED,
};
enum claim claim_of(const struct model *model, const struct goal *goal);
char *claim_refusal(const struct model *model, const struct observation *live);

/* plan_actions.c */
void plan_actions(struct planner *planner);
struct finding plan_maintained_in_attempt(struct planner *planner, struct goal *goal, bool is_open);
struct finding finding_unreached(const struct goal *goal);

/* Keeps an object as the completed revision, or the one that a rollback left it at, has it. */
struct finding plan_standing(struct planner *planner, const char *key, enum intent if_changed);

/* Whether `item` has to be written for its revision to be applied. */
bool item_is_a_change(const struct planner *planner, const struct item *item);

/* plan_removal.c */
void plan_removals(struct planner *planner);

/* preflight.c: goes on with the dry runs of the desired revision. */
void preflight_advance(struct planner *planner);
void preflight_reset(struct model *model);

/* batch.c: keeps the steps of one batch, and announces their writes in the ledger. */
void plan_cut_to_batch(struct model *model, struct plan *plan);

/* transition.c */
void transition_note_requests(struct model *model);
void transition_begin(struct planner *planner);
bool transition_conclude(struct planner *planner);
