/* What the other files of this folder need of revisions.c. */
#pragma once

#include "evenkeel/state/store.h"

/* Notes that a Secret of that revision is gone, so that it is written again once it is in memory.
 */
void revisions_note_missing(struct store *store, const char *digest, int64_t now_ms);

/* Writes those that the ledger refers to and that are not stored. */
MUST_USE struct error *revisions_save(struct store *store, struct client client,
                                      struct model *model);

/* To be called once the ledger that refers to them has been stored too. */
void revisions_note_saved(struct store *store, const struct model *model);

/* audit.c: adds the names of the ledger's Secret and of all that it refers to. */
void store_name_secrets(const struct store *store, const struct model *model, struct map *names);
