/* Loading and saving a Stack's ledger and revisions. What is stored has the last word: a backup may
 * be restored at any moment, in any order, and the store then says that it has been superseded. */
#pragma once

#include "evenkeel/kube/client.h"
#include "evenkeel/plan/model.h"

/* The ledger's Secret as it was last read or written. */
struct stored_ledger {
    struct buffer bytes;  /* empty if there has been none */
    struct blob overflow; /* where they lie, if they are too many for that Secret */
    char *version;
};

/* A zeroed one is ready for use. */
struct store {
    struct stored_ledger ledger;
    bool has_loaded;
    uint64_t unanswered; /* a hash of the last ledger whose write failed, and may have arrived */
    size_t revisions;    /* how many the ledger referred to when it was written */
    struct map missing;  /* digest to struct missing_revision; see revisions.c */
    struct map outdated; /* digests of revisions whose stored copy has other `sources` */
    struct map
        referred;      /* names of the Secrets that a stored ledger is known to have referred to */
    struct map strays; /* names of the others, to the time from which they may be deleted */
    bool needs_audit;
    int64_t parts_left; /* how many Secrets of the last blob could not be written */

    /* Someone else has stored another ledger. All that was derived from ours is void. */
    bool is_superseded;
    bool has_gone_back; /* and its resourceVersion is lower, so etcd has been restored */
};

/* What a new revision takes its renders and generated values from. Each may be NULL. */
struct earlier_revisions {
    const struct revision *completed;
    const struct revision *partial;
    const struct revision *desired; /* when the sources were last resolved */
};

void store_done(struct store *store);
bool store_has_ledger(const struct store *store);

/* store.c. Sets the model's ledger: the stored one, else the last one known, else an empty one. */
MUST_USE struct error *store_load_ledger(struct store *store, struct client client,
                                         struct model *model);

/* Reads the ledger again, to find out whether it has been superseded. That is a conflict. */
MUST_USE struct error *store_verify(struct store *store, struct client client,
                                    const struct stack_spec *spec);

/* Saves the revisions that are not stored yet and then the ledger, if it has changed. It fails if
 * the stored ledger is not the one that was loaded. */
MUST_USE struct error *store_commit(struct store *store, struct client client, struct model *model);

/* revisions.c. Brings a stored revision into the model. One that is missing is not there
 * afterwards, and is not asked for again until store_look_again(). */
MUST_USE struct error *store_load_revision(struct store *store, struct client client,
                                           struct model *model, const char *digest);
bool store_look_again(struct store *store); /* false if none is missing */

/* Loads the revisions that planning needs, and drops the others from memory. */
MUST_USE struct error *store_load_needed(struct store *store, struct client client,
                                         struct model *model);
MUST_USE struct error *store_load_earlier(struct store *store, struct client client,
                                          struct model *model, struct earlier_revisions *earlier);

/* Until when a missing revision may yet be restored, or 0. Once that time has passed, it is
 * reported as lost. The second gives the latest such time among the revisions that planning needs.
 */
int64_t store_awaits_revision_ms(struct store *store, struct model *model, const char *digest);
int64_t store_awaits_needed_ms(struct store *store, struct model *model);

/* Takes over a revision that has just been built, and makes it the model's desired one. */
void store_desire(struct store *store, struct model *model, struct revision *revision);

/* audit.c. Deletes the Secrets that the stored ledger has let go of, and has the next commit write
 * those that are missing. The model's ledger must be the stored one. */
MUST_USE struct error *store_audit(struct store *store, struct client client, struct model *model);

/* When an audit is due for a Secret that the last one has spared, or NEVER_MS. */
int64_t store_next_audit_ms(const struct store *store);

/* For a commit that a quota has refused: deletes the oldest revision that is not in use, if there
 * is one and that can help. It loads the ledger, which the model must have dropped. */
MUST_USE struct error *store_make_room(struct store *store, struct client client,
                                       struct model *model, const struct error *refusal,
                                       bool *has_made_room);

/* Finds all of a Stack's state, as state_secrets_list() gives it. The model need not have a ledger.
 */
MUST_USE struct error *store_list(const struct store *store, struct client client,
                                  const struct model *model, struct map *secrets);

/* Deletes what store_list() has found, on condition that each Secret is as it was then. */
MUST_USE struct error *store_delete(struct client client, const struct stack_spec *spec,
                                    const struct map *secrets);
