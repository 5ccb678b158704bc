/* A Stack with its stored state, read with a user's own credentials, and only to be looked at. */
#pragma once

#include "evenkeel/apply/operation.h"
#include "evenkeel/inspect/bundle.h"
#include "evenkeel/source/resolve.h"

struct view {
    struct client client; /* for the cluster that holds the Stack */
    cJSON *document;
    struct model model; /* its spec; after view_load(), its ledger and revisions too */
    struct store store;
    struct target target;     /* after view_load() */
    struct transport *remote; /* or NULL */
};

/* Takes over `document`, which may be of a Stack that does not exist yet. */
void view_init(struct view *view, struct client client, cJSON *document);
void view_done(struct view *view);
DEFINE_OWNED_VALUE(view_done)

/* Loads its ledger, and reaches its cluster. The rest needs this. */
MUST_USE struct error *view_load(struct view *view);

/* Lends a stored revision. */
MUST_USE struct error *view_revision(struct view *view, const char *digest,
                                     const struct revision **revision);

/* An error unless the Stack has exactly one action, whose source a bundle can replace. */
MUST_USE struct error *view_check_single_action(const struct view *view);

/* The revision that the files would make. Plain manifests need no view_load(). */
MUST_USE struct error *view_build(struct view *view, const struct bundle *bundle,
                                  struct revision **revision);

/* For operations_run(). If its kind is not served, it has that error already. */
struct operation *view_operation(struct view *view, enum verb verb, const char *key,
                                 const char *api_version);

/* Corrects the keys of custom kinds, whose scope only the cluster knows. */
void view_settle_scopes(struct view *view, struct revision *revision);
