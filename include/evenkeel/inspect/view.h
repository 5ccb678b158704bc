/* A Stack as the operator would hold it, but with the user's credentials, and only to look at. */
#pragma once

#include "evenkeel/apply/operation.h"
#include "evenkeel/controller/stack/stack.h"
#include "evenkeel/plugin/bundle.h"
#include "evenkeel/plugin/session.h"

struct view {
    struct session *session;
    cJSON *document; /* for a Stack that does not exist yet, what apply would make */
    bool exists;
    struct services services;
    struct cluster cluster;
    struct transport *remote; /* or NULL */
    struct stack stack;
};

MUST_USE struct error *view_open(struct view *view, struct session *session, bool may_be_missing);
void view_done(struct view *view);
DEFINE_OWNED_VALUE(view_done)

/* Loads its ledger, and reaches its cluster. The rest needs this. */
MUST_USE struct error *view_load(struct view *view);

/* Lends a stored revision. */
MUST_USE struct error *view_revision(struct view *view, const char *digest,
                                     const struct revision **revision);

/* The one action that apply gives its files to. */
MUST_USE struct error *view_only_action(const struct view *view, const cJSON **action);

/* The revision that the files would make. Plain manifests need no view_load(). */
MUST_USE struct error *view_build(struct view *view, const struct bundle *bundle,
                                  struct revision **revision);

/* For operations_run(). If its kind is not served, it has that error already. */
struct operation *view_operation(struct view *view, enum verb verb, const char *key,
                                 const char *api_version);

/* Takes the namespace out of the keys of custom kinds that turn out to have none. */
void view_settle_scopes(struct view *view, struct revision *revision);
