/* What can be done to one object, and what came of it. The planner knows no more of apply/. */
#pragma once

#include "evenkeel/base/error.h"
#include "evenkeel/base/list.h"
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
    struct list warnings;     /* texts about the manifest, fit to show */
};

/* Adds a warning, unless the outcome has it already or has many. */
void outcome_warn(struct outcome *outcome, const char *text);

void outcome_done(struct outcome *outcome);
