/* Things to do to one object each, run as a batch.
 *
 * Every write is made on condition that the object is still as it was seen, or still missing. So
 * a decision taken on stale knowledge ends in a conflict, and never in harm. */
#pragma once

#include "evenkeel/kube/client.h"
#include "evenkeel/kube/informer.h"
#include "evenkeel/payload/observation.h"

enum verb {
    VERB_LOOK_UP,
    VERB_INSPECT, /* find out why it is not healthy */
    VERB_DRY_RUN,
    VERB_APPLY,
    VERB_MARK,  /* put our marks back */
    VERB_ADOPT, /* mark it, and take over the fields that kubectl or Helm set */
    VERB_RELEASE,
    VERB_DELETE,
    VERB_DELETE_WITH, /* leave it to the garbage collector, to go when `companion` does */
};

/* What came of an operation. */
struct outcome {
    struct error *error;      /* fit to show: it quotes no value of a Secret */
    struct observation *seen; /* the object afterwards, if it is there */
    cJSON *answer;            /* the whole of it, with `keeps_answer` */
    bool gone;                /* there is no such object, or not any more */
    bool changed;             /* the apply changed it, or the dry run would */
    bool replaceable;         /* the change is to an immutable field, and is otherwise valid */
    bool excused;             /* by inspection: not healthy by its status, and rightly so */
    char *trouble;            /* by inspection: what is wrong with its Pods */
};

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
    bool keeps_answer;
    bool may_replace;
    bool may_delete_stuck_pods;
    const struct observation *companion;
    const char *companion_name;
    cJSON *manifest; /* taken over */

    struct outcome outcome;

    /* Between two requests. */
    const struct kind_rules *rules;
    char *namespace;
    char *path;
    cJSON *live;
    struct error *first_error;
    struct request *request;
    bool as_operator;
    continuation next;
};

/* Runs a list of `struct operation` as `account`. Those that already have an error are skipped. */
void operations_run(struct client account, const struct list *operations);

void operation_free(void *operation);
DEFINE_OWNED(struct operation, operation_free)
void outcome_done(struct outcome *outcome);
