/* The long waits that tests shorten, as in EVENKEEL_TIMINGS="connectionCut=3s,leaseDuration=4s".
 * The variable is not a setting for users: its names may change with any release. */
#pragma once

#include "evenkeel/base/duration.h"
#include "evenkeel/base/error.h"

enum timing {
    TIMING_CONNECTION_PROBE,     /* a connection that is silent for this long is probed */
    TIMING_CONNECTION_CUT,       /* and is cut at this age of the silence, without an answer */
    TIMING_REMOTE_PROBE_TIMEOUT, /* a probe of another cluster fails after this long */
    TIMING_RESTORE_CHECK,        /* how often resourceVersions are checked for having gone back */
    TIMING_WATCH_BACKOFF,        /* the longest pause of a failing watch, before jitter */
    TIMING_LEASE_DURATION,       /* the renewal's period and deadline are fractions of it */
    TIMING_CREDENTIAL_FILES,     /* how often token and certificate files are read again */
    TIMING_CREDENTIAL_PLUGIN,    /* how long an exec plugin may run when no user is there */
    TIMING_EXEC_TIMEOUT,         /* for the command of an exec check */
    TIMING_TASK_TIMEOUT,         /* for a fetch or a render */
    TIMING_NATS_ACK_WAIT,        /* after this silence of a worker, another gets its task */
    TIMING_STATE_WAIT,           /* how long a restored Stack waits for its state Secrets */
    TIMING_OPERATOR_SILENCE,     /* how long the kubectl plugin waits for an operator to react */
    TIMING_COUNT,
};

/* Reads the variable. Call it before any thread starts. */
MUST_USE struct error *timings_load(void);

int64_t timing_ms(enum timing timing);
