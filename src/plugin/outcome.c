#include "outcome.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/runtime/owned.h"

#include <string.h>

#define ACCOUNT_MARK "ser \"system:serviceaccount:"
#define NAMESPACE_MARK "in the namespace \""
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-."

static const cJSON *newest_entry(const cJSON *object)
{
    return cJSON_GetArrayItem(json_get(object, "status.history"), 0);
}

static enum reason reason_of(const cJSON *object)
{
    return conditions_ready_reason(json_member(object, "status"));
}

static bool has_failed_attempt(const cJSON *object)
{
    const cJSON *status = json_member(object, "status");

    return newest_entry(object) &&
           text_equal(json_string(newest_entry(object), "digest"),
                      json_string(status, "desired.digest")) &&
           (json_member(status, "nextAttemptTime") || conditions_hold(status, "Stalled") ||
            (reason_of(object) == REASON_ROLLING_BACK || reason_of(object) == REASON_ROLLED_BACK));
}

/* The status goes on telling of the last attempt until the next has passed its preflight. */
static bool is_old_failure(const cJSON *object, const cJSON *before)
{
    const cJSON *now = newest_entry(object);
    const cJSON *then = newest_entry(before);

    return has_failed_attempt(before) &&
           text_equal(json_string(now, "digest"), json_string(then, "digest")) &&
           json_integer(now, "attempts", 0) == json_integer(then, "attempts", 0);
}

static bool is_suspended(const cJSON *object)
{
    return json_bool(object, "spec.suspend", false) ||
           json_bool(object, "spec.template.suspend", false);
}

/* No attempt is under way, so none will fail. */
static bool cannot_repair(const cJSON *object)
{
    return text_equal(json_string(object, "status.mode"), "Reconciling") &&
           (reason_of(object) == REASON_FORBIDDEN || reason_of(object) == REASON_NOT_OWNED);
}

enum progress progress_of(const cJSON *object, const cJSON *before)
{
    const cJSON *status = json_member(object, "status");
    const char *request = object_annotation(object, ANNOTATION_REFRESH);
    enum reason reason = reason_of(object);

    /* Whoever has asked since has asked later, so the answer to them will do. */
    if (json_integer(status, "observedGeneration", -1) !=
        json_integer(object, "metadata.generation", 0))
        return PROGRESS_UNHEARD;
    if (request && !text_equal(request, json_string(status, "lastHandledRefresh")))
        return json_bool(status, "refreshing", false) ? PROGRESS_UNDER_WAY : PROGRESS_UNHEARD;

    if (conditions_hold(status, "Ready"))
        return PROGRESS_READY;
    if (reason == REASON_AWAITING_APPROVAL)
        return text_equal(object_annotation(object, ANNOTATION_APPROVED),
                          json_string(status, "desired.digest"))
                   ? PROGRESS_UNDER_WAY
                   : PROGRESS_AWAITS_APPROVAL;
    if ((is_suspended(object) && !reason_is(reason, TRAIT_BEFORE_ATTEMPT)) || cannot_repair(object))
        return PROGRESS_FAILED;
    if (reason_is(reason, TRAIT_ENDS_WAIT))
        return PROGRESS_FAILED;
    if (!has_failed_attempt(object) || is_old_failure(object, before))
        return PROGRESS_UNDER_WAY;

    /* A rollback has a next attempt, or is Stalled, once it has passed its timeout. */
    bool is_overdue = json_member(status, "nextAttemptTime") || conditions_hold(status, "Stalled");
    return reason == REASON_ROLLING_BACK && !is_overdue ? PROGRESS_ROLLING_BACK : PROGRESS_FAILED;
}

/* Only the letters of a name, as it is for a shell. */
static char *name_at(const char *text)
{
    return text_copy_n(text, strspn(text, NAME_LETTERS));
}

char *granting_command(const char *message)
{
    const char *user = strstr(message, ACCOUNT_MARK);
    const char *place = strstr(message, NAMESPACE_MARK);

    if (!user)
        return NULL;
    user += strlen(ACCOUNT_MARK);

    OWNED(free) char *home = name_at(user);
    OWNED(free) char *account = name_at(user + strlen(home) + (user[strlen(home)] == ':'));
    OWNED(free) char *namespace = place ? name_at(place + strlen(NAMESPACE_MARK)) : NULL;
    return text_format("kubectl create %srolebinding evenkeel-%s-%s%s%s "
                       "--clusterrole=cluster-admin --serviceaccount=%s:%s",
                       place ? "" : "cluster", home, account, place ? " -n " : "",
                       text_or(namespace, ""), home, account);
}
