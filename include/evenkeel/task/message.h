/* A job or its result: a body of any size and a JSON head, in a temporary file that has no name.
 * The head comes last, since it is known last. Once sealed, threads may share a parcel.
 * docs/architecture.md lists what the heads hold. */
#pragma once

#include "evenkeel/base/json.h"

#define JOB_FORMAT 1
#define DOWNLOAD_LIMIT (256 * MIB)

/* Room for the largest download, with its head. */
#define PARCEL_LIMIT (DOWNLOAD_LIMIT + 32 * MIB)

struct parcel {
    int file;
    size_t size;   /* of the file */
    size_t length; /* of the body */
    cJSON *head;
    _Atomic unsigned references;
};

MUST_USE struct error *parcel_new(struct parcel **parcel);

/* Takes over a descriptor. */
struct parcel *parcel_on(int file);

struct parcel *parcel_retain(struct parcel *parcel);
void parcel_release(struct parcel *parcel);
DEFINE_OWNED(struct parcel, parcel_release)

MUST_USE struct error *parcel_add(struct parcel *parcel, const void *bytes, size_t length);
MUST_USE struct error *parcel_add_body_of(struct parcel *parcel, const struct parcel *other);
MUST_USE struct error *parcel_clear(struct parcel *parcel);

/* Adds a file to the body, and its name and length to `files` of the head to be. */
MUST_USE struct error *parcel_add_file(struct parcel *parcel, cJSON *head, const char *name,
                                       const struct buffer *bytes);

/* Takes over `head`. */
MUST_USE struct error *parcel_seal(struct parcel *parcel, cJSON *head);

/* Reads the head of a file that someone else has sealed. */
MUST_USE struct error *parcel_open(struct parcel *parcel);

MUST_USE struct error *parcel_read(const struct parcel *parcel, size_t offset, size_t length,
                                   struct buffer *bytes);

/* For a body of JSON lines. The visitor may change the value. */
MUST_USE struct error *parcel_read_lines(const struct parcel *parcel,
                                         struct error *(*visit)(void *context, cJSON *value),
                                         void *context);
