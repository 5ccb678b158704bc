/* What can go wrong with a request, and which requests it strikes. */
#pragma once

#include "api.h"

enum fault {
    FAULT_NONE,
    FAULT_CONFLICT,
    FAULT_THROTTLED,
    FAULT_SERVER_ERROR,
    FAULT_FORBIDDEN,
    FAULT_LOST_REQUEST,
    FAULT_LOST_ANSWER,
    FAULT_LATE_SERVER_ERROR, /* the request is carried out all the same */
    FAULT_CRASH_BEFORE,
    FAULT_CRASH_AFTER,
    FAULT_NOT_FOUND, /* as from a server that is starting; only where may_strike() */
    FAULT_COUNT,
};

/* The stage of a pass that a request belongs to, told from the request alone. */
enum stage {
    STAGE_READ,    /* reading the Stack, or listing Stacks */
    STAGE_LOAD,    /* reading the ledger or a revision */
    STAGE_RESOLVE, /* reading a source */
    STAGE_OBSERVE, /* discovery, and the list that starts a watch */
    STAGE_COMMIT,  /* writing a Secret */
    STAGE_EXECUTE,
    STAGE_AUDIT,    /* listing and deleting Secrets */
    STAGE_REPORT,   /* the status and Events */
    STAGE_FINALIZE, /* the finalizer, and what a deletion asks about its surroundings */
    STAGE_COUNT,
};

/* A zeroed one strikes nothing. */
struct faults {
    unsigned percent; /* of all requests, at random */

    /* Every request of one stage fails until that time. */
    struct {
        enum fault fault;
        int64_t until_ms;
    } lasting[STAGE_COUNT];

    /* The server answers nothing until that time. */
    int64_t outage_until_ms;

    /* Strikes the request of that number, counted from 1, and the next with its method and path. */
    struct {
        enum fault fault;
        unsigned number;
        char *target;
        unsigned hits;
    } planned;

    unsigned requests; /* so far */
    bool stages_seen[STAGE_COUNT];

    /* If set, gets the sort of each request, such as "commit POST". The strings are its own. */
    struct list *sorts;
};

extern const char *const fault_names[FAULT_COUNT];
extern const char *const stage_names[STAGE_COUNT];

enum stage stage_of(const struct api_request *request);
bool fault_reaches_server(enum fault fault);
bool fault_is_crash(enum fault fault);

/* What the operator gets for an answer. */
struct error *fault_error(enum fault fault);
