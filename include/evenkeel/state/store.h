/* Loading and saving a Stack's ledger and revisions, as the operator. */
#pragma once

#include "evenkeel/kube/client.h"
#include "evenkeel/plan/model.h"

/* A zeroed one is ready for use. */
struct store {
    struct buffer saved;  /* the ledger as last read or written; empty if there has been none */
    struct blob overflow; /* where that lies, if it is too large for its own Secret */
    char *version;        /* of its Secret */
    size_t revisions;     /* how many it referred to when it was written */
    bool needs_audit;
};

/* Sets the model's ledger: the stored one, else the last one known, else an empty one. */
MUST_USE struct error *store_load_ledger(struct store *store, struct client client,
                                         struct model *model);

/* Brings a stored revision into the model. One that is lost is simply not there afterwards. */
MUST_USE struct error *store_load_revision(struct client client, struct model *model,
                                           const char *digest);

/* Loads the revisions that planning needs, and drops the others from memory. */
MUST_USE struct error *store_load_needed(struct client client, struct model *model);

/* Saves the revisions that are not stored yet and then the ledger, if it has changed. It fails
 * if the stored ledger is not the one that was loaded. */
MUST_USE struct error *store_commit(struct store *store, struct client client, struct model *model);

/* Deletes the Secrets that nothing refers to, and has those that are missing written again. */
MUST_USE struct error *store_audit(struct store *store, struct client client, struct model *model);

MUST_USE struct error *store_delete(struct client client, const struct stack_spec *spec);

void store_done(struct store *store);
