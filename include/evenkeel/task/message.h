/* A task or its result: a body of any size and a JSON head, in a temporary file that has no name.
 * The head comes last, since it is known last. Once sealed, threads may share a message.
 * docs/architecture.md lists what the heads hold. */
#pragma once

#include "evenkeel/base/json.h"

#define TASK_MESSAGE_FORMAT 1
#define DOWNLOAD_LIMIT (256 * MIB)

/* Room for the largest download, with its head. */
#define TASK_MESSAGE_LIMIT (DOWNLOAD_LIMIT + 32 * MIB)

struct task_message {
    int file;
    size_t size;   /* of the file */
    size_t length; /* of the body */
    cJSON *head;
    _Atomic unsigned references;
};

MUST_USE struct error *task_message_new(struct task_message **message);

/* Takes over a descriptor. */
struct task_message *task_message_on(int file);

struct task_message *task_message_retain(struct task_message *message);
void task_message_release(struct task_message *message);
DEFINE_OWNED(struct task_message, task_message_release)

MUST_USE struct error *task_message_add(struct task_message *message, const void *bytes,
                                        size_t length);
MUST_USE struct error *task_message_add_body_of(struct task_message *message,
                                                const struct task_message *other);
MUST_USE struct error *task_message_clear(struct task_message *message);

/* Adds a file to the body, and its name and length to `files` of the head to be. */
MUST_USE struct error *task_message_add_file(struct task_message *message, cJSON *head,
                                             const char *name, const struct buffer *bytes);

/* Takes over `head`. */
MUST_USE struct error *task_message_seal(struct task_message *message, cJSON *head);

/* Reads the head of a file that someone else has sealed. */
MUST_USE struct error *task_message_open(struct task_message *message);

MUST_USE struct error *task_message_read(const struct task_message *message, size_t offset,
                                         size_t length, struct buffer *bytes);

/* For a body of JSON lines. The visitor may change the value. */
MUST_USE struct error *task_message_read_lines(const struct task_message *message,
                                               struct error *(*visit)(void *context, cJSON *value),
                                               void *context);
