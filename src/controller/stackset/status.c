/* A StackSet's status and metrics. */
#include "stackset.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/metrics.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/marks.h"

#include <inttypes.h>

#define MEMBERS_LISTED 20
#define MESSAGE_LIMIT 400

static const struct metric ready_metric = {"evenkeel_stackset_ready", METRIC_GAUGE,
                                           "1 if a StackSet is Ready."};
static const struct metric members_metric = {"evenkeel_stackset_members", METRIC_GAUGE,
                                             "The members of a StackSet, by how they stand."};
static const char *const counts[] = {"members", "ready", "updating", "failed", "unreachable"};

#define OF_SET(namespace, name) "stackset_namespace", namespace, "stackset", name

void stack_set_forget_metrics(const char *namespace, const char *name)
{
    metric_remove(&ready_metric, LABELS(OF_SET(namespace, name)));
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
        metric_remove(&members_metric, LABELS(OF_SET(namespace, name), "state", counts[i]));
}

static bool is_ready(const struct member *member)
{
    return member->standing == STANDING_READY ||
           (member->standing == STANDING_EXEMPT && member_reason(member) == REASON_READY);
}

static void count_up(cJSON *status, const char *name, bool counts_here)
{
    json_set_integer(status, name, json_integer(status, name, 0) + counts_here);
}

static void list_member(cJSON *status, const struct member *member)
{
    cJSON *listed = json_member(status, "notReady");
    OWNED(free) char *message = text_one_line(member_message(member), MESSAGE_LIMIT);

    if (cJSON_GetArraySize(listed) == MEMBERS_LISTED)
        return;

    cJSON *entry = json_append_object(listed ? listed : cJSON_AddArrayToObject(status, "notReady"));
    json_set_string(entry, "name", member->name);
    json_set_string(entry, "cluster", member->cluster);
    json_set_string(entry, "wave", member->wave);
    json_set_string(entry, "reason", reason_name(member_reason(member)));
    json_set_string(entry, "message", message);
}

/* Returns the member that says most about what is in the way, or NULL. */
static const struct member *tally(cJSON *status, const struct list *members)
{
    const struct member *first = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
        json_set_integer(status, counts[i], 0);
    LIST_FOREACH (struct member, member, members) {
        count_up(status, "members", true);
        count_up(status, "ready", is_ready(member));
        count_up(status, "updating", member->standing == STANDING_UPDATING);
        count_up(status, "failed",
                 member->standing == STANDING_FAILED || member->standing == STANDING_INVALID);
        count_up(status, "unreachable", member->standing == STANDING_UNREACHABLE);
        if (is_ready(member))
            continue;
        list_member(status, member);
        if (!first ||
            (first->standing == STANDING_AWAITING && member->standing == STANDING_UPDATING))
            first = member;
    }

    OWNED(free)
    char *fraction =
        text_format("%" PRId64 "/%zu", json_integer(status, "ready", 0), members->count);
    json_set_string(status, "membersReady", fraction);
    json_set_string(status, "wave", first ? first->wave : NULL);
    return first;
}

static struct condition readiness(const struct stack_set *set, const struct rollout *rollout,
                                  const struct member *first)
{
    const struct member *failed = rollout->halted_by;

    if (failed)
        return condition_new(false, REASON_HALTED, "%s: %s", failed->cluster,
                             member_message(failed));
    if (rollout->soaking)
        return condition_new(false, REASON_SOAKING, "wave %s soaks until %s",
                             text_or(rollout->soaking->wave, ""),
                             timestamp_of(rollout->soak_end_ms).text);
    if (!first && set->selected.count == 0)
        return condition_new(false, REASON_NO_CLUSTERS,
                             "no Secret in this namespace matches spec.clusters");
    if (!first)
        return condition_new(true, REASON_READY, "%zu cluster%s in place", set->selected.count,
                             set->selected.count == 1 ? " is" : "s are");

    enum reason reason =
        first->standing == STANDING_UNHEALTHY ? REASON_MEMBER_NOT_READY : REASON_ROLLING_OUT;
    if (first->standing == STANDING_INVALID || first->standing == STANDING_UNREACHABLE ||
        reason_is(member_reason(first), TRAIT_OF_SOURCE))
        reason = member_reason(first);
    return condition_new(false, reason, "%s: %s", first->cluster, member_message(first));
}

/* Takes over `status` and the message of `ready`. */
static struct error *publish(struct stack_set *set, cJSON *status, struct condition ready,
                             bool stalled)
{
    OWNED(cJSON_Delete) cJSON *last = cJSON_Duplicate(json_member(set->document, "status"), true);
    struct conditions conditions = {cJSON_AddArrayToObject(status, "conditions"), last,
                                    json_integer(set->document, "metadata.generation", 0),
                                    clock_wall_ms()};
    bool progressing = ready.reason == REASON_ROLLING_OUT || ready.reason == REASON_SOAKING;
    bool is_news = conditions_ready_reason(last) != ready.reason;
    bool is_well = ready.reason == REASON_READY;

    if (is_news && !progressing)
        stack_set_announce(set, ready.reason, "%s", ready.message);
    json_set_integer(status, "observedGeneration", conditions.generation);
    json_set_string(status, "lastHandledReconcile",
                    object_annotation(set->document, ANNOTATION_RECONCILE));
    json_set_string(status, "lastHandledRefresh",
                    object_annotation(set->document, ANNOTATION_REFRESH));
    conditions_add(&conditions, "Progressing", condition_new(progressing, ready.reason, "%s", ""));
    conditions_add(&conditions, "Stalled",
                   condition_new(stalled, stalled ? ready.reason : REASON_NOT_STALLED, "%s",
                                 stalled ? ready.message : ""));
    conditions_add(&conditions, "Ready", ready);

    metric_set(&ready_metric, LABELS(OF_SET(set->subject.namespace, set->subject.name)), is_well);
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
        metric_set(&members_metric,
                   LABELS(OF_SET(set->subject.namespace, set->subject.name), "state", counts[i]),
                   (double)json_integer(status, counts[i], 0));
    return owned_write_status(set->client, set->subject, status, &last, NULL);
}

struct error *stack_set_report(struct stack_set *set, const struct rollout *rollout)
{
    cJSON *status = cJSON_CreateObject();
    struct condition ready = readiness(set, rollout, tally(status, &set->selected));

    return publish(set, status, ready, ready.reason == REASON_INVALID_TEMPLATE);
}

struct error *stack_set_report_blocked(struct stack_set *set, struct condition obstacle,
                                       bool stalled)
{
    return publish(set, cJSON_CreateObject(), obstacle, stalled);
}
