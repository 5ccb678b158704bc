/* One run of kubectl-evenkeel: what it was asked, and its connection with the user's credentials.
 */
#pragma once

#include "evenkeel/inspect/view.h"
#include "evenkeel/kube/client.h"
#include "evenkeel/kube/resource.h"

/* Beside 0 and 1. A command that fails exits with 1, but for diff. */
enum {
    EXIT_AWAITS_APPROVAL = 2,
    EXIT_DIFF_FAILED = 2,
    EXIT_TIMED_OUT = 3,
    EXIT_WRONG_USE = 64,
};

struct options {
    const char *kubeconfig;
    const char *context;
    const char *namespace;
    const char *file;
    const char *version;
    const char *account;
    const char *output;
    const char *to;
    int64_t timeout_ms;
    bool no_wait;
    bool dry_run;
};

struct session {
    struct options options;
    const struct resource *resource; /* Stacks or StackSets */
    const char *name;

    struct client client;
    char *namespace;
    int exit_code; /* unless the command returns an error */
};

MUST_USE struct error *session_open(struct session *session);
void session_done(struct session *session);

bool session_is_about_set(const struct session *session);
char *session_path(const struct session *session);

/* These two word their errors for people. Not found is for a missing object alone. */
MUST_USE struct error *session_get(const struct session *session, cJSON **object);
MUST_USE struct error *session_merge(const struct session *session, const cJSON *patch);
MUST_USE struct error *session_explain(const struct session *session, struct error *error);

/* Reads the Stack into `view`. With `exists`, a missing one is no error, and the view is of the
 * Stack that apply would create. */
MUST_USE struct error *session_view(const struct session *session, struct view *view, bool *exists);

/* The commands. */
MUST_USE struct error *run_apply(struct session *session);
MUST_USE struct error *run_wait(struct session *session);
MUST_USE struct error *run_reconcile(struct session *session);
MUST_USE struct error *run_tree(struct session *session);
MUST_USE struct error *run_diff(struct session *session);
MUST_USE struct error *run_history(struct session *session);
MUST_USE struct error *run_rollback(struct session *session);
MUST_USE struct error *run_unpin(struct session *session);
MUST_USE struct error *run_approve(struct session *session);
MUST_USE struct error *run_suspend(struct session *session);
MUST_USE struct error *run_resume(struct session *session);

/* follow.c. The first adds the annotations that ask the operator to look at the sources and, with
 * `fresh_try`, to try again. The second follows what comes of that; `before` is the object as it
 * was before a fresh try, or NULL. */
void follow_ask(cJSON *annotations, bool fresh_try);
MUST_USE struct error *follow(struct session *session, const cJSON *before);
