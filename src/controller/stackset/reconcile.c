/* A pass: select the clusters, write their Stacks, approve those whose turn it is, remove the rest,
 * report. */
#include "stackset.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/selector.h"
#include "template.h"

#include <stdarg.h>
#include <string.h>

void stack_set_announce(struct stack_set *set, enum reason reason, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    OWNED(free) char *message = text_vformat(format, arguments);
    va_end(arguments);
    owned_announce(&set->events, set->client, set->subject, "stackset",
                   reason_is(reason, TRAIT_WARNING) ? EVENT_WARNING : EVENT_NORMAL,
                   reason_name(reason), message);
}

static struct error *select_clusters(struct stack_set *set)
{
    const cJSON *selector = json_get(set->document, "spec.clusters");
    OWNED(free) char *path = resource_path(&resource_secrets, set->subject.namespace, NULL);
    OWNED(free) char *text = selector_text(selector);

    TRY(selector_validate(selector));
    return client_list(set->client, path, text, DETAIL_METADATA_LIST, &set->secrets);
}

static struct error *check_spec(struct stack_set *set)
{
    TRY(template_validate(json_get(set->document, "spec.template")));
    return error_wrap(select_clusters(set), "spec.clusters");
}

static struct rollout rollout_of(const cJSON *document)
{
    const cJSON *settings = json_get(document, "spec.rollout");
    struct rollout rollout = {
        .max_concurrent = json_integer(settings, "maxConcurrent", 0),
        .max_unreachable = json_integer(settings, "maxUnreachable", 0),
        .wall_ms = clock_wall_ms(),
    };

    duration_parse(json_string(settings, "soak"), &rollout.soak_ms);
    return rollout;
}

static struct error *roll_out(struct stack_set *set, int64_t *come_back_ms)
{
    OWNED(error_free) struct error *invalid = check_spec(set);
    struct rollout rollout = rollout_of(set->document);

    if (invalid && invalid->kind != ERROR_OTHER && !api_is_refusal(invalid))
        return TAKE(invalid);
    if (invalid)
        return stack_set_report_blocked(
            set, condition_new(false, REASON_INVALID_SPEC, "%s", invalid->message), true);

    members_gather(set);
    TRY(members_write(set));
    if (set->has_more_to_write) {
        *come_back_ms = clock_steady_ms(); /* no one is approved until all have the new template */
        return NULL;
    }
    LIST_FOREACH (struct member, member, &set->selected)
        member_assess(member, json_get(set->document, "spec.template"));
    rollout_decide(&rollout, &set->selected);
    TRY(members_approve(set));
    TRY(members_remove(set));
    *come_back_ms = set->retry_ms;
    if (rollout.soaking)
        *come_back_ms =
            MIN(set->retry_ms, clock_steady_ms() + rollout.soak_end_ms - rollout.wall_ms);
    return stack_set_report(set, &rollout);
}

static struct error *finalize(struct stack_set *set, int64_t *come_back_ms)
{
    bool uninstalling = false;

    TRY(owned_is_going(set->client, &resource_definitions, STACK_SET_DEFINITION, &uninstalling));
    members_gather(set);
    if (uninstalling || set->leaving.count == 0)
        return owned_set_finalizer(set->client, set->subject, false, NULL);
    TRY(members_remove(set));
    *come_back_ms = set->retry_ms;

    const cJSON *first = set->leaving.items[0];
    return stack_set_report_blocked(set,
                                    condition_new(false, REASON_DELETING,
                                                  "%zu members are left; Stack %s: %s",
                                                  set->leaving.count, json_string(first, "name"),
                                                  text_or(json_string(first, "ready.message"), "")),
                                    false);
}

static struct error *run_pass(struct stack_set *set, int64_t *come_back_ms)
{
    const cJSON *metadata = json_member(set->document, "metadata");

    set->subject = (struct event_subject){
        &resource_stack_sets, text_or(json_string(metadata, "namespace"), ""),
        text_or(json_string(metadata, "name"), ""), json_string(metadata, "uid")};
    set->retry_ms = NEVER_MS;
    if (json_string(metadata, "deletionTimestamp"))
        return object_has_finalizer(set->document) ? finalize(set, come_back_ms) : NULL;
    if (!object_has_finalizer(set->document))
        TRY(owned_set_finalizer(set->client, set->subject, true, NULL));
    return roll_out(set, come_back_ms);
}

static void delete_json(void *value)
{
    cJSON_Delete(value);
}

struct error *stack_set_reconcile(struct stack_set *set, const char *key, int64_t *come_back_ms,
                                  bool *gone)
{
    OWNED(free) char *namespace = text_copy_n(key, strcspn(key, "/"));
    const char *name = key + strlen(namespace) + 1;
    OWNED(free) char *path = resource_path(&resource_stack_sets, namespace, name);
    OWNED(error_free)
    struct error *error = client_get(set->client, path, DETAIL_FULL, &set->document);

    *gone = api_is_not_found(error);
    if (*gone) {
        stack_set_forget_metrics(namespace, name);
        return NULL;
    }
    if (!error)
        error = run_pass(set, come_back_ms);
    list_clear(&set->selected, member_free);
    list_clear(&set->leaving, delete_json);
    cJSON_Delete(TAKE(set->secrets));
    cJSON_Delete(TAKE(set->document));
    return TAKE(error);
}

void stack_set_done(struct stack_set *set)
{
    event_recorder_done(&set->events);
    map_clear(&set->writes, free);
    map_clear(&set->awaited, free);
}
