/* Things to do to one object each, run as a batch.
 *
 * Every write is made on condition that the object is still as it was seen, or still missing. So
 * a decision taken on stale knowledge ends in a conflict, and never in harm. */
#pragma once

#include "evenkeel/apply/outcome.h"
#include "evenkeel/kube/client.h"
#include "evenkeel/kube/informer.h"
#include "evenkeel/payload/observation.h"

struct operation;

/* Takes the answer to the operation's last request. It asks again, or else the operation is over.
 * It may take over `error` and `answer` with TAKE(). */
typedef void (*continuation)(struct operation *operation, struct error **error, cJSON **answer);

struct operation {
    /* Set by the caller, who keeps what these point to. */
    enum verb verb;
    const char *key;
    const char *owner;
    const struct resource *resource;
    const struct observation *seen; /* NULL: it is believed to be missing */
    struct informer *informer;      /* is offered what is learnt; may be NULL */
    struct list ignored;            /* JSON pointers to leave to others */
    bool compares;                  /* a dry run is to tell whether it would change anything */
    bool routine;                   /* there is no sign that the apply will change anything */
    bool repairs; /* the manifest is not new, and others have written the object */
    bool keeps_answer;
    bool may_replace;
    bool may_delete_stuck_pods;
    const struct observation *companion;
    const char *companion_name;
    cJSON *manifest; /* taken over */
    cJSON *previous; /* taken over: the manifest that was last applied, if it is another; or NULL */

    struct outcome outcome;

    /* Between two requests. */
    const struct kind_rules *rules;
    char *namespace;
    char *path;
    cJSON *live;
    cJSON *trial;              /* the answer to an earlier dry run */
    struct error *first_error; /* of the apply, while a remedy is tried */
    struct {
        cJSON *manifest; /* `manifest` or `previous` */
        bool dry_run;
        bool validated; /* as a creation, with its duplicate entries */
        continuation next;
    } apply; /* the latest, which is sent again if its manifest can be corrected */
    struct request *request;
    bool as_operator;
    bool keeps_warnings; /* of that request */
    continuation next;
};

/* Whether an apply to this object reads `previous`. For most, managedFields say enough. */
bool operation_needs_previous(const struct observation *seen);

/* Runs a list of `struct operation` as `account`. Those that already have an error are skipped. */
void operations_run(struct client account, const struct list *operations);

void operation_free(void *operation);
DEFINE_OWNED(struct operation, operation_free)
