/* Every reason that a condition, an action or an Event can give. Scripts match on their names, so a
 * released name never changes. */
#pragma once

#include <stdbool.h>

enum reason {
    REASON_NONE,

    /* Why a revision has not started. */
    REASON_RESOLVING,
    REASON_INVALID_SPEC,
    REASON_SOURCE_FAILED,
    REASON_INVALID_PAYLOAD,
    REASON_PREFLIGHT,
    REASON_PREFLIGHT_FAILED,
    REASON_AWAITING_APPROVAL,
    REASON_SUSPENDED,

    /* How an action or an object stands. */
    REASON_HEALTHY,
    REASON_APPLIED,
    REASON_SUCCEEDED,
    REASON_PREREQUISITE_NOT_READY,
    REASON_APPLYING,
    REASON_MISSING,
    REASON_NOT_HEALTHY,
    REASON_TERMINATING,
    REASON_FORBIDDEN,
    REASON_APPLY_FAILED,
    REASON_UNKNOWN_KIND,
    REASON_NOT_OWNED,
    REASON_CHECKING,
    REASON_CHECK_FAILED,
    REASON_CHECK_UNKNOWN,
    REASON_FAILED,
    REASON_TIMED_OUT,
    REASON_UNOBSERVED,
    REASON_UNREACHABLE,

    /* How a Stack stands. */
    REASON_READY,
    REASON_SERVING,
    REASON_NOT_SERVING,
    REASON_NOTHING_COMPLETED,
    REASON_INITIALIZING,
    REASON_UPDATING,
    REASON_RECONCILING,
    REASON_ROLLING_BACK,
    REASON_ROLLED_BACK,
    REASON_NOT_STALLED,
    REASON_MAX_ATTEMPTS_REACHED,
    REASON_CLUSTER_UNREACHABLE,
    REASON_INVALID_KUBECONFIG,
    REASON_DELETING,
    REASON_DELETE_FAILED,

    /* The stored state. */
    REASON_AWAITING_STATE,
    REASON_STATE_LOST,
    REASON_STATE_UNREADABLE,
    REASON_STATE_NOT_STORED,
    REASON_STATE_NOT_CLEANED,
    REASON_STATE_RESTORED,
    REASON_REVISION_LOST,
    REASON_REVISION_DROPPED,

    /* Events alone. */
    REASON_INSTALLING,
    REASON_COMPLETED,
    REASON_REPAIRED,
    REASON_DRIFTED,
    REASON_CONTESTED,
    REASON_ADOPTED,
    REASON_RELEASED,
    REASON_REPLACING,
    REASON_PRUNED,
    REASON_LEFT_BEHIND,
    REASON_FINALIZED,
    REASON_HOOKS_LEFT_OUT,
    REASON_APPLY_WARNING,

    /* StackSets. */
    REASON_PENDING,
    REASON_ROLLING_OUT,
    REASON_SOAKING,
    REASON_HALTED,
    REASON_MEMBER_NOT_READY,
    REASON_NO_CLUSTERS,
    REASON_INVALID_TEMPLATE,
    REASON_APPROVED,
    REASON_REMOVED,

    REASON_COUNT,
};

enum reason_trait {
    TRAIT_WARNING = 1 << 0,        /* an Event with this reason is a Warning */
    TRAIT_FAILURE = 1 << 1,        /* something has gone wrong, and is shown in red */
    TRAIT_QUEUED = 1 << 2,         /* it waits for its turn */
    TRAIT_ENDS_WAIT = 1 << 3,      /* `kubectl evenkeel wait` fails on it */
    TRAIT_BEFORE_ATTEMPT = 1 << 4, /* the Stack is still finding out whether an update may start */
    TRAIT_OF_SOURCE = 1 << 5,      /* the spec or a source gives no revision */
    TRAIT_CUT_OFF = 1 << 6,        /* the target cluster cannot be asked */
};

/* NULL for REASON_NONE. */
const char *reason_name(enum reason reason);

/* REASON_NONE for NULL, and for a name that this release does not know. */
enum reason reason_from_name(const char *name);

bool reason_is(enum reason reason, unsigned any_of_traits);
