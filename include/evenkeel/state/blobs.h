/* The Secrets that hold a Stack's state. They are found by the Stack's name and have no owner
 * reference, so that they survive a foreground deletion and a restore from backup. */
#pragma once

#include "evenkeel/api/spec.h"
#include "evenkeel/kube/client.h"
#include "evenkeel/plan/ledger.h"

#define LABEL_STATE_OF "evenkeel.dev/state-of"
#define STATE_SECRET_TYPE "evenkeel.dev/state"
#define LEDGER_SUFFIX "ledger"

/* A Secret holds 1 MiB, and in base64 this much still fits a request. */
#define BLOB_PART_SIZE (768 * KIB)

/* "evenkeel.STACK.SUFFIX" */
char *state_secret_name(const struct stack_spec *spec, const char *suffix);

/* The name of the Stack whose state a Secret of that name would hold, or NULL. */
char *state_secret_stack(const char *secret_name);

/* Takes over `data`, whose values are in base64. */
MUST_USE struct error *state_secret_create(struct client client, const struct stack_spec *spec,
                                           const char *name, cJSON *data, bool immutable,
                                           cJSON **created);

/* Puts its label back, so that backups that select by it find it. It need not exist. */
MUST_USE struct error *state_secret_relabel(struct client client, const struct stack_spec *spec,
                                            const char *name);

/* One of them, as a list has shown it. */
struct state_secret {
    char *uid;
    char *version;
    bool is_labelled;
};

void state_secrets_clear(struct map *secrets);
DEFINE_OWNED_VALUE(state_secrets_clear)

/* Maps the name of each to its `struct state_secret`. Those that have lost their label are found
 * only without `by_label`, which lists the state of the whole namespace. */
MUST_USE struct error *state_secrets_list(struct client client, const struct stack_spec *spec,
                                          bool by_label, struct map *secrets);

/* On condition that it is still as it was listed. */
MUST_USE struct error *state_secret_delete(struct client client, const struct stack_spec *spec,
                                           const char *name, const struct state_secret *secret);

/* Blobs are named after their content, so writing one twice does no harm. After an error,
 * `parts_left` is the number of Secrets that have yet to be written. */
MUST_USE struct error *blob_write(struct client client, const struct stack_spec *spec,
                                  const struct buffer *bytes, struct blob *written,
                                  int64_t *parts_left);

/* The error is ERROR_NOT_FOUND if a part is missing, and ERROR_DAMAGED if one is damaged. */
MUST_USE struct error *blob_read(struct client client, const struct stack_spec *spec,
                                 const struct blob *blob, struct buffer *bytes);

/* Adds the names of the blob's Secrets to `names`. */
void blob_name_parts(const struct stack_spec *spec, const struct blob *blob, struct map *names);
