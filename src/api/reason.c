#include "evenkeel/api/reason.h"

#include "evenkeel/base/text.h"

static const struct {
    const char *name;
    unsigned traits;
} reasons[REASON_COUNT] = {
    [REASON_RESOLVING] = {"Resolving", TRAIT_BEFORE_ATTEMPT},
    [REASON_INVALID_SPEC] = {"InvalidSpec",
                             TRAIT_WARNING | TRAIT_FAILURE | TRAIT_ENDS_WAIT | TRAIT_OF_SOURCE},
    [REASON_SOURCE_FAILED] = {"SourceFailed",
                              TRAIT_WARNING | TRAIT_FAILURE | TRAIT_ENDS_WAIT | TRAIT_OF_SOURCE},
    [REASON_INVALID_PAYLOAD] = {"InvalidPayload",
                                TRAIT_WARNING | TRAIT_FAILURE | TRAIT_ENDS_WAIT | TRAIT_OF_SOURCE},
    [REASON_PREFLIGHT] = {"Preflight", TRAIT_BEFORE_ATTEMPT},
    [REASON_PREFLIGHT_FAILED] = {"PreflightFailed",
                                 TRAIT_WARNING | TRAIT_FAILURE | TRAIT_ENDS_WAIT},
    [REASON_AWAITING_APPROVAL] = {"AwaitingApproval", TRAIT_QUEUED},
    [REASON_SUSPENDED] = {"Suspended", 0},

    [REASON_HEALTHY] = {"Healthy", 0},
    [REASON_APPLIED] = {"Applied", 0},
    [REASON_SUCCEEDED] = {"Succeeded", 0},
    [REASON_PREREQUISITE_NOT_READY] = {"PrerequisiteNotReady", TRAIT_QUEUED},
    [REASON_APPLYING] = {"Applying", 0},
    [REASON_MISSING] = {"Missing", 0},
    [REASON_NOT_HEALTHY] = {"NotHealthy", 0},
    [REASON_TERMINATING] = {"Terminating", 0},
    [REASON_FORBIDDEN] = {"Forbidden", TRAIT_FAILURE},
    [REASON_APPLY_FAILED] = {"ApplyFailed", TRAIT_FAILURE},
    [REASON_UNKNOWN_KIND] = {"UnknownKind", 0},
    [REASON_NOT_OWNED] = {"NotOwned", 0},
    [REASON_CHECKING] = {"Checking", 0},
    [REASON_CHECK_FAILED] = {"CheckFailed", 0},
    [REASON_CHECK_UNKNOWN] = {"CheckUnknown", 0},
    [REASON_FAILED] = {"Failed", TRAIT_WARNING | TRAIT_FAILURE},
    [REASON_TIMED_OUT] = {"TimedOut", TRAIT_FAILURE},
    [REASON_UNOBSERVED] = {"Unobserved", 0},
    [REASON_UNREACHABLE] = {"Unreachable", 0},

    [REASON_READY] = {"Ready", 0},
    [REASON_SERVING] = {"Serving", 0},
    [REASON_NOT_SERVING] = {"NotServing", 0},
    [REASON_NOTHING_COMPLETED] = {"NothingCompleted", 0},
    [REASON_INITIALIZING] = {"Initializing", 0},
    [REASON_UPDATING] = {"Updating", 0},
    [REASON_RECONCILING] = {"Reconciling", 0},
    [REASON_ROLLING_BACK] = {"RollingBack", TRAIT_WARNING | TRAIT_FAILURE},
    [REASON_ROLLED_BACK] = {"RolledBack", TRAIT_WARNING | TRAIT_FAILURE},
    [REASON_NOT_STALLED] = {"NotStalled", 0},
    [REASON_MAX_ATTEMPTS_REACHED] = {"MaxAttemptsReached", 0},
    [REASON_CLUSTER_UNREACHABLE] = {"ClusterUnreachable", TRAIT_WARNING | TRAIT_CUT_OFF},
    [REASON_INVALID_KUBECONFIG] = {"InvalidKubeconfig",
                                   TRAIT_WARNING | TRAIT_FAILURE | TRAIT_ENDS_WAIT | TRAIT_CUT_OFF},
    [REASON_DELETING] = {"Deleting", TRAIT_WARNING | TRAIT_ENDS_WAIT},
    [REASON_DELETE_FAILED] = {"DeleteFailed", TRAIT_FAILURE | TRAIT_ENDS_WAIT},

    [REASON_AWAITING_STATE] = {"AwaitingState", TRAIT_WARNING | TRAIT_BEFORE_ATTEMPT},
    [REASON_STATE_LOST] = {"StateLost", TRAIT_WARNING | TRAIT_ENDS_WAIT},
    [REASON_STATE_UNREADABLE] = {"StateUnreadable", TRAIT_WARNING | TRAIT_ENDS_WAIT},
    [REASON_STATE_NOT_STORED] = {"StateNotStored", TRAIT_WARNING | TRAIT_ENDS_WAIT},
    [REASON_STATE_NOT_CLEANED] = {"StateNotCleaned", TRAIT_WARNING},
    [REASON_STATE_RESTORED] = {"StateRestored", TRAIT_WARNING},
    [REASON_REVISION_LOST] = {"RevisionLost", TRAIT_WARNING},
    [REASON_REVISION_DROPPED] = {"RevisionDropped", TRAIT_WARNING},

    [REASON_INSTALLING] = {"Installing", 0},
    [REASON_COMPLETED] = {"Completed", 0},
    [REASON_REPAIRED] = {"Repaired", 0},
    [REASON_DRIFTED] = {"Drifted", TRAIT_WARNING},
    [REASON_CONTESTED] = {"Contested", TRAIT_WARNING},
    [REASON_ADOPTED] = {"Adopted", 0},
    [REASON_RELEASED] = {"Released", 0},
    [REASON_REPLACING] = {"Replacing", 0},
    [REASON_PRUNED] = {"Pruned", 0},
    [REASON_LEFT_BEHIND] = {"LeftBehind", TRAIT_WARNING},
    [REASON_FINALIZED] = {"Finalized", 0},
    [REASON_HOOKS_LEFT_OUT] = {"HooksLeftOut", 0},
    [REASON_APPLY_WARNING] = {"ApplyWarning", TRAIT_WARNING},

    [REASON_PENDING] = {"Pending", TRAIT_QUEUED},
    [REASON_ROLLING_OUT] = {"RollingOut", 0},
    [REASON_SOAKING] = {"Soaking", 0},
    [REASON_HALTED] = {"Halted", TRAIT_WARNING | TRAIT_FAILURE | TRAIT_ENDS_WAIT},
    [REASON_MEMBER_NOT_READY] = {"MemberNotReady", TRAIT_WARNING},
    [REASON_NO_CLUSTERS] = {"NoClusters", TRAIT_WARNING | TRAIT_ENDS_WAIT},
    [REASON_INVALID_TEMPLATE] = {"InvalidTemplate",
                                 TRAIT_WARNING | TRAIT_FAILURE | TRAIT_ENDS_WAIT},
    [REASON_APPROVED] = {"Approved", 0},
    [REASON_REMOVED] = {"Removed", 0},
};

const char *reason_name(enum reason reason)
{
    return reasons[reason].name;
}

enum reason reason_from_name(const char *name)
{
    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        if (text_equal(reasons[reason].name, name))
            return reason;
    return REASON_NONE;
}

bool reason_is(enum reason reason, unsigned any_of_traits)
{
    return (reasons[reason].traits & any_of_traits) != 0;
}
