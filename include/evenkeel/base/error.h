/* Errors. A function that can fail returns one, which the caller then owns, or NULL, and sets its
 * out-parameters only on success. An error gains context on its way up and is logged once, where
 * it is handled. */
#pragma once

#include "evenkeel/base/memory.h"

#include <cJSON.h>
#include <stdbool.h>

/* What a caller can do about an error. The API server's answers are sorted into these too. */
enum error_kind {
    ERROR_OTHER,
    ERROR_NOT_FOUND,
    ERROR_CONFLICT,        /* the object has changed since it was read, or exists already */
    ERROR_EXPIRED,         /* the resourceVersion is too old */
    ERROR_FORBIDDEN,       /* by RBAC, a quota or a policy */
    ERROR_REFUSED,         /* the request is wrong, and the same one will fail again */
    ERROR_IMMUTABLE,       /* refused as a change to the object that exists, but not as a new one */
    ERROR_UNAUTHORIZED,    /* the credentials are not accepted */
    ERROR_THROTTLED,       /* the server is too busy to judge the request */
    ERROR_NO_ANSWER,       /* the request may or may not have been carried out */
    ERROR_SERVER,          /* the server, its storage or a webhook has failed */
    ERROR_NOT_OWNED,       /* the object belongs to someone else */
    ERROR_DAMAGED,         /* stored bytes do not match their checksum */
    ERROR_INVALID_PAYLOAD, /* a source cannot be read or rendered */
    ERROR_CANCELLED,       /* nobody waits for the result any more */
};

struct error {
    char *message;
    enum error_kind kind;
    int http_status; /* 0 unless the API server answered with one */
    cJSON *status;   /* the Status object that the server sent, if it sent one */
};

MUST_USE NEVER_NULL PRINTF_LIKE(1, 2) struct error *error_new(const char *format, ...);
MUST_USE NEVER_NULL PRINTF_LIKE(2, 3) struct error *error_of_kind(enum error_kind kind,
                                                                  const char *format, ...);

/* False for NULL. */
static inline bool error_is(const struct error *error, enum error_kind kind)
{
    return error && error->kind == kind;
}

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
