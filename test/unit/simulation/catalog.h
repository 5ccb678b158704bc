/* The few objects that a simulated Stack can hold, and payloads made of them. With so few names,
 * random events keep meeting on the same object. */
#pragma once

#include "evenkeel/payload/observation.h"
#include "evenkeel/payload/revision.h"

#define STACK_NAMESPACE "shop"
#define STACK_NAME "app"
#define STACK_OWNER STACK_NAMESPACE "/" STACK_NAME
#define STACK_KEY "evenkeel.dev/Stack/" STACK_OWNER
#define STATE_KEY_PREFIX "/Secret/" STACK_NAMESPACE "/evenkeel." STACK_NAME "."
#define LEDGER_KEY STATE_KEY_PREFIX "ledger"
#define ACTION_COUNT 3

enum name {
    NAME_NAMESPACE,
    NAME_DEFINITION,
    NAME_CLAIM,
    NAME_SETTINGS,
    NAME_FLAGS,
    NAME_TENANT, /* lives in NAME_NAMESPACE */
    NAME_WEB,
    NAME_WORKER,
    NAME_MIGRATE,
    NAME_SEED,
    NAME_WIDGET, /* is defined by NAME_DEFINITION */
    NAME_COUNT,
    NAME_NONE = NAME_COUNT,
};

/* Stated here and not taken from kinds.c, so that the properties do not share its mistakes. */
enum nature {
    NATURE_PLAIN,
    NATURE_PROTECTED,
    NATURE_WORKLOAD,
    NATURE_JOB,
};

struct catalog_entry {
    const char *key;
    const struct resource *resource;
    enum nature nature;
    enum name support; /* cannot be created without it, and is deleted with it */
};

extern const struct catalog_entry catalog[NAME_COUNT];

#define FOR_EACH_NAME(each) for (enum name each = 0; each < NAME_COUNT; each++)

enum flaw {
    FLAW_NONE,
    FLAW_INVALID,
    FLAW_REFUSED_LATE, /* it passes a dry run */
    FLAW_NEVER_READY,
    FLAW_CRASHES,
    FLAW_COUNT,
};

struct manifest {
    unsigned content;
    unsigned shape; /* immutable; any but 0 only where is_replaceable() */
    enum flaw flaw;
    enum prune_policy prune;
};

struct payload_entry {
    bool present;
    unsigned action;
    struct manifest manifest;
};

struct payload {
    struct payload_entry entries[NAME_COUNT];
    bool chained; /* the last action needs the second, and not only the first */
};

/* NAME_NONE for a key that is not in the catalog. */
enum name name_of_key(const char *key);

/* Its manifests are annotated evenkeel.dev/replace, and never forbid pruning. */
bool is_replaceable(enum name name);
bool has_pods(enum name name);

bool manifest_equal(const struct manifest *a, const struct manifest *b);
cJSON *manifest_to_json(enum name name, const struct manifest *manifest);
struct manifest manifest_from_json(const cJSON *object);

/* A Stack's spec.actions, with every object inline. */
cJSON *payload_to_actions(const struct payload *payload);
struct digest payload_digest(const struct payload *payload);
