/* Errors. A function that can fail returns one, which the caller then owns, or NULL, and sets its
 * out-parameters only on success. An error gains context on its way up and is logged once, where
 * it is handled. */
#pragma once

#include "evenkeel/base/memory.h"

#include <cJSON.h>

struct error {
    char *message;
    int code;      /* an HTTP status, one of the codes in kube/api_error.h, or 0 */
    cJSON *status; /* the Status object that the server sent, if it sent one */
};

MUST_USE NEVER_NULL PRINTF_LIKE(1, 2) struct error *error_new(const char *format, ...);
MUST_USE NEVER_NULL PRINTF_LIKE(2, 3) struct error *error_with_code(int code, const char *format,
                                                                    ...);

/* Puts "CONTEXT: " before the message and returns the same error. NULL stays NULL. */
MUST_USE PRINTF_LIKE(2, 3) struct error *error_wrap(struct error *error, const char *format, ...);

struct error *error_copy(const struct error *error);

/* Frees the error in `slot` and puts another there, or NULL. */
void error_replace(struct error **slot, struct error *error);

void error_free(struct error *error);
DEFINE_OWNED(struct error, error_free)

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *tried = (call);                                                              \
        if (tried)                                                                                 \
            return tried;                                                                          \
    } while (0)
