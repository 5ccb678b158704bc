/* Fetching a source. Nothing is unpacked: the result is files, as they were downloaded. */
#pragma once

#include "evenkeel/render/web.h"
#include "evenkeel/task/message.h"

struct fetch {
    const cJSON *settings;    /* the source's `http`, `oci`, `git` or `chart` */
    const cJSON *credentials; /* the keys of its Secret, or NULL */
    const cJSON *known;       /* what it resolved to last time, or NULL */
    const char *validator;    /* the ETag that came with that, or NULL */
    struct web web;

    struct task_message *result;
    cJSON *head; /* of the result */
};

MUST_USE struct error *fetch_run(const struct task_message *task, struct task_message *result,
                                 cJSON *head);

/* Notes what the source resolves to, as its "digest" or "commit". True if that was known, in which
 * case there is no need for its files. */
bool fetch_resolves_to(struct fetch *fetch, const char *name, const char *value);

/* `expected` is hexadecimal, with or without "sha256:". */
MUST_USE struct error *fetch_verify(const struct buffer *bytes, const char *expected,
                                    const char *what);

MUST_USE struct error *fetch_git(struct fetch *fetch);
MUST_USE struct error *fetch_chart(struct fetch *fetch);

/* With a `range`, `image` has no tag, and the highest that is in the range is taken. */
MUST_USE struct error *fetch_oci(struct fetch *fetch, const char *image, const char *range);
