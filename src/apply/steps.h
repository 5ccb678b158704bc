/* What the files of this folder share. */
#pragma once

#include "evenkeel/apply/operation.h"

/* Sends a request in the batch's next round. Its answer goes to `next`. */
void operation_ask(struct operation *operation, struct request *request, continuation next);

/* The same for a conditional merge patch. An apply would remove every field that it left out. */
void operation_ask_to_patch(struct operation *operation, cJSON *patch, enum detail detail,
                            continuation next);

/* Metadata alone, unless the kind's health needs more. */
enum detail operation_detail(const struct operation *operation);

/* The usual last step: the answer is the object. */
void operation_conclude(struct operation *operation, struct error **error, cJSON **answer);

/* Keeps the answer as `live`. False, with an error in the outcome, if it is an error or the object
 * is no longer the one that the operation was decided on. */
bool operation_take_live(struct operation *operation, struct error **error, cJSON **answer);

/* The resourceVersion on which a write is conditional. */
const char *operation_condition(const struct operation *operation);

void apply_start(struct operation *operation);
void inspect_start(struct operation *operation);
void look_up_start(struct operation *operation);
void mark_start(struct operation *operation);
void release_start(struct operation *operation);
void delete_start(struct operation *operation);
void delete_with_start(struct operation *operation);

/* Goes on with an apply from the answer that has the whole live object. */
void apply_to_live(struct operation *operation, struct error **error, cJSON **answer);

/* The last step of an apply or a dry run. */
void apply_send(struct operation *operation);

/* Applies `manifest`, which the operation owns, on condition that the object is as it was seen. If
 * the server refuses what plain kubectl apply accepts, it is corrected and sent again. */
void ask_to_apply(struct operation *operation, cJSON *manifest, bool dry_run, continuation next);

/* Creates the object by a POST, which never overwrites. */
void ask_to_create(struct operation *operation, const cJSON *manifest, bool dry_run,
                   continuation next);

/* A dry run of putting `manifest` in place of the whole object, with nothing merged. */
void ask_to_try_replacement(struct operation *operation, const cJSON *manifest, continuation next);

/* Puts what our patches have set under our apply entry, at the manifest's API version. */
void ask_to_absorb(struct operation *operation, enum detail detail, continuation next);

/* Takes back the fields of an object that has lost our managedFields entry, and then applies. */
void reclaim_start(struct operation *operation);

/* Applies as a dry run, and then for real only if that would change something. */
void rehearsal_start(struct operation *operation);

/* Whether to read the live object before a rehearsal, since the dry run alone would not tell. */
bool rehearsal_needs_live(const struct operation *operation);

/* Takes the answer to a dry run that differs from `live`, and clears `outcome.changed` if admission
 * would make the same difference to any write. */
void rehearsal_discount_admission(struct operation *operation, cJSON **answer);

/* Whether two versions of an object differ in more than the server's and our own bookkeeping. */
bool contents_differ(const cJSON *a, const cJSON *b);

/* Tries to get past what the server said against an apply. False if there is nothing to try. */
bool remedy_start(struct operation *operation, const struct error *error);
