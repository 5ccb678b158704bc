/* A Stack as its user wrote it, without its sources, which are large and needed only once. */
#pragma once

#include "evenkeel/api/annotations.h"
#include "evenkeel/api/conditions.h"
#include "evenkeel/base/json.h"
#include "evenkeel/base/list.h"
#include "evenkeel/kube/resource.h"

#define STACK_DEFINITION "stacks.evenkeel.dev"

extern const struct resource resource_stacks;
extern const struct resource resource_stack_sets;

enum adoption {
    ADOPT_UNOWNED,
    ADOPT_NEVER,
    ADOPT_ALWAYS,
};

enum deletion_policy {
    DELETION_DELETE,
    DELETION_DELETE_ALL,
    DELETION_ORPHAN,
};

struct stack_spec {
    cJSON *document; /* the strings below are lent from it */
    char *owner;     /* "NAMESPACE/NAME" */
    char *user;      /* the account, as the API server names it; NULL on another cluster */

    const char *namespace;
    const char *name;
    const char *uid;
    int64_t generation;
    bool deleting;
    bool has_finalizer;
    const char *approved;
    const char *reconcile_request;
    const char *refresh_request;

    const char *version;
    const char *account;
    const char *target_namespace;
    const char *kubeconfig_secret; /* or NULL for this cluster */
    const char *kubeconfig_key;
    int64_t interval_ms;
    bool suspend;
    enum adoption adopt;
    enum deletion_policy deletion_policy;
    bool allow_empty;
    bool rollback;
    int64_t retry_delay_ms;
    int64_t max_attempts; /* 0: for ever */
    bool report_only;
    bool require_approval;
    const char *pinned_digest;
};

/* The CRD has validated what this reads; anything else counts as unset. */
struct stack_spec *spec_new(const cJSON *stack);
void spec_free(struct stack_spec *spec);

/* An informer's summary of a Stack or a StackSet, which may be metadata alone. It fires for a new
 * generation, a deletion, the loss of our finalizer or one of our annotations, and never for the
 * status. `before` may be NULL. */
void *trigger_new(const struct resource *resource, const cJSON *object);
bool trigger_fires(const void *before, const void *after);

/* False if the step from one spec to the other calls for applying every object again. */
bool spec_keeps_objects_alike(const struct stack_spec *a, const struct stack_spec *b);

/* Whether drift.ignore leaves the whole object to others. */
bool spec_ignores_object(const struct stack_spec *spec, const char *key);

/* Adds the JSON pointers that drift.ignore leaves to others. They are lent. */
void spec_ignored_paths(const struct stack_spec *spec, const char *key, struct list *pointers);
