#include "evenkeel/controller/stackset/member.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/runtime/owned.h"
#include "template.h"

#include <string.h>

static void keep(cJSON *summary, const char *name, const cJSON *value)
{
    if (value)
        json_set(summary, name, cJSON_Duplicate(value, true));
}

void *member_summarize(const struct resource *resource, const cJSON *stack)
{
    static const char *const kept[][2] = {
        {"name", "metadata.name"},
        {"uid", "metadata.uid"},
        {"generation", "metadata.generation"},
        {"deleting", "metadata.deletionTimestamp"},
        {"suspend", "spec.suspend"},
        {"pinned", "spec.pinnedDigest"},
        {"policy", "spec.deletionPolicy"},
        {"observed", "status.observedGeneration"},
        {"refreshed", "status.lastHandledRefresh"},
        {"desired", "status.desired"},
        {"completed", "status.completed.digest"},
    };
    const cJSON *status = json_member(stack, "status");
    OWNED(cJSON_Delete) cJSON *summary = cJSON_CreateObject();

    (void)resource;
    for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
        keep(summary, kept[i][0], json_get(stack, kept[i][1]));
    keep(summary, "ready", conditions_find(status, "Ready"));
    keep(summary, "newest", cJSON_GetArrayItem(json_member(status, "history"), 0));
    json_set_string(summary, "set", object_label(stack, LABEL_STACK_SET));
    json_set_string(summary, "cluster", object_annotation(stack, ANNOTATION_CLUSTER));
    json_set_string(summary, "template", object_annotation(stack, ANNOTATION_TEMPLATE));
    json_set_string(summary, "secret", object_annotation(stack, ANNOTATION_SECRET_UID));
    json_set_string(summary, "refresh", object_annotation(stack, ANNOTATION_REFRESH));
    json_set_string(summary, "approved", object_annotation(stack, ANNOTATION_APPROVED));

    OWNED(free) char *text = json_print(summary);
    return memcpy(shared_new(strlen(text) + 1), text, strlen(text));
}

static bool is_current(const struct member *member)
{
    const cJSON *stack = member->stack;

    return stack && !json_member(stack, "deleting") &&
           text_equal(json_string(stack, "template"), member->template.text) &&
           text_is_one_of(json_string(stack, "refresh"),
                          CHOICES("", json_string(stack, "refreshed"))) &&
           json_integer(stack, "observed", -1) == json_integer(stack, "generation", 0);
}

enum reason member_reason(const struct member *member)
{
    enum reason reason = reason_from_name(json_string(member->stack, "ready.reason"));

    if (member->problem)
        return REASON_INVALID_TEMPLATE;
    return is_current(member) && reason != REASON_NONE ? reason : REASON_PENDING;
}

const char *member_message(const struct member *member)
{
    if (member->problem)
        return member->problem;
    if (member->standing == STANDING_AWAITING)
        return "waits for its turn";
    return is_current(member) ? text_or(json_string(member->stack, "ready.message"), "")
                              : "its Stack has not reported yet";
}

static bool desires(const cJSON *stack, const char *path)
{
    const char *desired = json_string(stack, "desired.digest");

    return desired && text_equal(desired, json_string(stack, path));
}

bool member_wants_approval(const struct member *member)
{
    return member_reason(member) == REASON_AWAITING_APPROVAL &&
           json_member(member->stack, "desired") && !desires(member->stack, "approved");
}

/* The revision that it has been let go to and has not completed, or NULL. A Stack that is offline,
 * or whose source fails, cannot say what it desires, and is taken to desire that one still. */
static const char *open_approval(const cJSON *stack)
{
    const char *approved = text_or(json_string(stack, "approved"), NULL);
    bool is_partial = text_equal(json_string(stack, "newest.state"), "Partial");

    if (json_member(stack, "desired") && !desires(stack, "approved"))
        return NULL;
    return text_equal(approved, json_string(stack, "completed")) && !is_partial ? NULL : approved;
}

static enum standing standing_of(const struct member *member)
{
    const cJSON *stack = member->stack;
    enum reason reason = member_reason(member);
    const char *under_way = open_approval(stack);

    if (member->problem || !is_current(member))
        return member->problem ? STANDING_INVALID : STANDING_CHANGING;
    if (!text_is_empty(json_string(stack, "pinned")))
        return STANDING_EXEMPT;

    /* An entry keeps the message of a failure until an attempt completes. */
    if (reason == REASON_PREFLIGHT_FAILED ||
        (under_way && text_equal(under_way, json_string(stack, "newest.digest")) &&
         json_string(stack, "newest.message")))
        return STANDING_FAILED;
    if (json_bool(stack, "suspend", false))
        return STANDING_EXEMPT;

    /* One that goes offline in the middle of an update may have done so because of it. */
    if (under_way)
        return STANDING_UPDATING;
    if (reason_is(reason, TRAIT_CUT_OFF))
        return STANDING_UNREACHABLE;
    if (member_wants_approval(member))
        return STANDING_AWAITING;
    if (reason_is(reason, TRAIT_BEFORE_ATTEMPT))
        return STANDING_CHANGING;
    return text_equal(json_string(stack, "ready.status"), "True") ? STANDING_READY
                                                                  : STANDING_UNHEALTHY;
}

/* Its path and its credentials may differ by cluster, and the download be the same for all. */
static bool download_varies(const cJSON *source)
{
    const cJSON *settings = NULL;
    const cJSON *setting = NULL;

    cJSON_ArrayForEach (settings, source)
        cJSON_ArrayForEach (setting, settings)
            if (!text_equal(setting->string, "secretRef") && template_varies(setting))
                return true;
    return false;
}

static void add_common_values(struct buffer *text, const char *digests, const cJSON *entries)
{
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, entries) {
        size_t length = strcspn(digests, " ");

        if (!template_varies(entry))
            buffer_printf(text, "%.*s ", (int)length, digests);
        digests += length + (digests[length] == ' ');
    }
}

static char *common_sources(const cJSON *stack, const cJSON *template)
{
    struct buffer text = {0};
    const cJSON *source = NULL;

    if (!json_member(stack, "desired"))
        return NULL;
    cJSON_ArrayForEach (source, json_get(stack, "desired.sources")) {
        const char *name = text_or(json_string(source, "action"), "");
        const cJSON *action = json_find(json_member(template, "actions"), "name", name);

        if (!download_varies(json_member(action, "source")))
            buffer_printf(&text, "%s%s ", text_or(json_string(source, "digest"), ""),
                          text_or(json_string(source, "commit"), ""));
        add_common_values(&text, text_or(json_string(source, "values"), ""),
                          json_get(action, "helm.valuesFrom"));
    }
    return buffer_take(&text);
}

bool member_has_stale_approval(const struct member *member)
{
    return is_current(member) && json_member(member->stack, "desired") &&
           !text_is_empty(json_string(member->stack, "approved")) &&
           !desires(member->stack, "approved");
}

void member_assess(struct member *member, const cJSON *template)
{
    member->standing = standing_of(member);
    member->unreported = member->stack && !member->problem &&
                         !json_member(member->stack, "deleting") && !is_current(member);
    text_replace(&member->sources, common_sources(member->stack, template));
    timestamp_parse(json_string(member->stack, "ready.lastTransitionTime"),
                    &member->ready_since_ms);
}

void member_free(void *pointer)
{
    struct member *member = pointer;

    free(member->name);
    free(member->problem);
    cJSON_Delete(member->stack);
    free(member->sources);
    free(member);
}
