/* The Secrets that hold a Stack's state. They are found by the Stack's name and have no owner
 * reference, so that they survive a foreground deletion and a restore from backup. */
#pragma once

#include "evenkeel/api/spec.h"
#include "evenkeel/kube/client.h"
#include "evenkeel/plan/ledger.h"

#define LABEL_STATE_OF "evenkeel.dev/state-of"
#define STATE_SECRET_TYPE "evenkeel.dev/state"

/* A Secret holds 1 MiB, and in base64 this much still fits a request. */
#define BLOB_PART_SIZE (768 * KIB)

/* "evenkeel.STACK.SUFFIX" */
char *state_secret_name(const struct stack_spec *spec, const char *suffix);

/* Takes over `data`, whose values are in base64. */
MUST_USE struct error *state_secret_create(struct client client, const struct stack_spec *spec,
                                           const char *name, cJSON *data, bool immutable,
                                           cJSON **created);

/* One that has lost its label is not listed, and would outlive its Stack. It need not exist. */
MUST_USE struct error *state_secret_relabel(struct client client, const struct stack_spec *spec,
                                            const char *name);

/* Adds the name of each that exists to `names`. */
MUST_USE struct error *state_secrets_list(struct client client, const struct stack_spec *spec,
                                          struct map *names);
MUST_USE struct error *state_secrets_delete(struct client client, const struct stack_spec *spec,
                                            const struct map *names);

/* Blobs are named after their content, so writing one twice does no harm. */
MUST_USE struct error *blob_write(struct client client, const struct stack_spec *spec,
                                  const struct buffer *bytes, struct blob *blob);

/* The error is ERROR_NOT_FOUND if a part is missing, and ERROR_DAMAGED if one is damaged. */
MUST_USE struct error *blob_read(struct client client, const struct stack_spec *spec,
                                 const struct blob *blob, struct buffer *bytes);

/* Takes the blob's parts out of `names`, and says whether they were all there. */
bool blob_claim_parts(const struct stack_spec *spec, const struct blob *blob, struct map *names);
