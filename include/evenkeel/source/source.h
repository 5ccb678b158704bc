/* An action's source, with all that it takes from ConfigMaps and Secrets. */
#pragma once

#include "evenkeel/api/spec.h"
#include "evenkeel/kube/client.h"
#include "evenkeel/payload/revision.h"
#include "evenkeel/task/message.h"

struct source_file {
    char *name;
    char *place; /* "ConfigMap web, key app.yaml" */
    struct buffer bytes;
};

/* A row of the table in source.c. */
struct source_kind {
    const char *name;                /* of its member in an action's `source` */
    const struct resource *resource; /* that holds its files in the Stack's namespace, or NULL */
    bool is_remote;                  /* a task fetches it */
    bool is_chart;
    bool is_secret; /* no message may quote its files */
};

struct source {
    const cJSON *action; /* lent from the Stack */
    const char *name;    /* of the action */
    const struct source_kind *kind;
    const cJSON *settings; /* lent: the member of `source` that names the kind */

    char *origin;       /* "ConfigMap web", or NULL */
    struct list files;  /* of that, in the order of their keys */
    cJSON *credentials; /* the keys of its `secretRef`, or NULL */
    cJSON *values;      /* `{place, text, secret}` for each layer of Helm values */

    char *fetch_key;                /* in the task cache */
    struct task_message *download;  /* of a remote one */
    cJSON *summary;                 /* lent: its entry in the revision's `sources`, or NULL */
    const struct revision *earlier; /* that has it rendered from the same input */
    struct task_message *rendered;
};

/* Reads ConfigMaps and Secrets of the Stack's namespace. */
struct source_reader {
    struct client client;
    const struct stack_spec *spec;

    /* If set, it is told the key of each object before that is read, so that no change is missed.
     */
    void (*follow)(void *context, const char *key);
    void *context;
};

void source_file_free(void *file);

/* Of the Secret with that part, counted from 0, of a value too large for one. */
char *source_part_name(const char *name, size_t part);

struct source *source_new(const cJSON *action);
void source_free(void *source);

/* Not found is for a missing key too. */
MUST_USE struct error *source_read(struct source *source, const struct source_reader *reader);

MUST_USE struct error *source_read_secret(const struct source_reader *reader, const char *name,
                                          const char *key, struct buffer *bytes);

/* Whether evenkeel-render has to turn it into objects. */
bool source_needs_rendering(const struct source *source);

/* Of the files that source_read() has found. */
struct digest source_digest_of_files(const struct source *source);

/* A short one for each entry of `valuesFrom`, with spaces between them. The caller frees it. */
char *source_digests_of_values(const struct source *source);

/* Of all that, and of the credentials. */
struct digest source_digest_of_all(const struct source *source);
