#include "template.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/base/hash.h"
#include "evenkeel/base/text.h"
#include "evenkeel/controller/stackset/member.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/runtime/owned.h"

#include <string.h>

#define OPENING "${{"
#define CLOSING "}}"
#define NAME_LIMIT 63
#define HASH_DIGITS 8

struct error *template_validate(const cJSON *template)
{
    const cJSON *action = NULL;

    if (json_member(template, "kubeconfig") || json_member(template, "pinnedDigest"))
        return error_new(
            "the template cannot have kubeconfig or pinnedDigest: they belong to one member");
    cJSON_ArrayForEach (action, json_member(template, "actions"))
        if (template_varies(json_member(action, "name")))
            return error_new("the name of an action cannot vary by cluster");
    return NULL;
}

/* Others' expressions, such as those of GitHub Actions, look alike and are left as they are. */
static const char *next_variable(const char *text)
{
    for (const char *at = text; (at = strstr(at, OPENING)); at++) {
        const char *name = at + strlen(OPENING);

        if (text_starts_with(name + strspn(name, " "), "cluster."))
            return at;
    }
    return NULL;
}

bool template_varies(const cJSON *part)
{
    const cJSON *child = NULL;

    cJSON_ArrayForEach (child, part)
        if (template_varies(child))
            return true;
    return cJSON_IsString(part) && next_variable(part->valuestring);
}

static const char *value_of(const char *variable, const cJSON *secret)
{
    static const char labels[] = "cluster.labels.";
    static const char annotations[] = "cluster.annotations.";

    if (text_starts_with(variable, labels))
        return object_label(secret, variable + strlen(labels));

    /* kubectl keeps a copy of the whole Secret in that one. */
    if (text_starts_with(variable, annotations) &&
        !text_ends_with(variable, "/last-applied-configuration"))
        return object_annotation(secret, variable + strlen(annotations));
    return text_equal(variable, "cluster.name") ? json_string(secret, "metadata.name") : NULL;
}

static struct error *fill_in_text(char **text, const cJSON *secret)
{
    OWNED(buffer_done) struct buffer filled = {0};
    const char *rest = *text;

    for (const char *start; (start = next_variable(rest));) {
        const char *name = start + strlen(OPENING) + strspn(start + strlen(OPENING), " ");
        OWNED(free) char *variable = text_copy_n(name, strcspn(name, " }"));
        const char *end = name + strlen(variable) + strspn(name + strlen(variable), " ");

        if (!text_starts_with(end, CLOSING))
            return error_new(OPENING "%s lacks its " CLOSING, variable);
        if (!value_of(variable, secret))
            return error_new(OPENING "%s" CLOSING " is not defined for this cluster", variable);
        buffer_add(&filled, rest, (size_t)(start - rest));
        buffer_add_text(&filled, value_of(variable, secret));
        rest = end + strlen(CLOSING);
    }
    buffer_add_text(&filled, rest);
    text_replace(text, buffer_take(&filled));
    return NULL;
}

/* In the tree and not in its text, so that no value can become structure. */
static struct error *fill_in(cJSON *value, const cJSON *secret)
{
    cJSON *child = NULL;

    if (cJSON_IsString(value) && next_variable(value->valuestring))
        return fill_in_text(&value->valuestring, secret);
    cJSON_ArrayForEach (child, value)
        TRY(fill_in(child, secret));
    return NULL;
}

char *template_member_name(const char *set, const char *cluster)
{
    OWNED(free) char *name = text_format("%s-%s", set, cluster);
    struct digest digest = digest_of(name, strlen(name));
    int length = NAME_LIMIT - HASH_DIGITS - 1;

    if (strlen(name) <= NAME_LIMIT)
        return TAKE(name);
    length -= name[length - 1] == '.';
    return text_format("%.*s-%.*s", length, name, HASH_DIGITS, digest_hex(&digest));
}

static void describe(cJSON *stack, const cJSON *set, const cJSON *secret)
{
    const char *cluster = text_or(json_string(secret, "metadata.name"), "");
    const char *wave_label = text_or(json_string(set, "spec.rollout.waveLabel"), "");
    const char *set_name = text_or(json_string(set, "metadata.name"), "");
    OWNED(free) char *name = template_member_name(set_name, cluster);
    cJSON *metadata = json_ensure_object(stack, "metadata");
    cJSON *annotations = json_ensure_object(metadata, "annotations");

    json_set_string(stack, "apiVersion", resource_stacks.api_version);
    json_set_string(stack, "kind", resource_stacks.kind);
    json_set_string(metadata, "name", name);
    json_set_string(json_ensure_object(metadata, "labels"), LABEL_STACK_SET, set_name);
    json_set_string(annotations, ANNOTATION_CLUSTER, cluster);
    json_set_string(annotations, ANNOTATION_SECRET_UID, json_string(secret, "metadata.uid"));
    json_set_string(annotations, ANNOTATION_WAVE, object_label(secret, wave_label));
    json_set_string(annotations, ANNOTATION_REFRESH, object_annotation(set, ANNOTATION_REFRESH));
    json_set_string(annotations, ANNOTATION_RECONCILE,
                    object_annotation(set, ANNOTATION_RECONCILE));

    OWNED(free) char *text = json_print(stack);
    json_set_string(annotations, ANNOTATION_TEMPLATE, digest_of(text, strlen(text)).text);
}

struct error *template_render(const cJSON *set, const cJSON *secret, cJSON **out)
{
    const char *cluster = text_or(json_string(secret, "metadata.name"), "");
    OWNED(cJSON_Delete) cJSON *stack = cJSON_CreateObject();

    if (json_get(set, "spec.template"))
        json_set(stack, "spec", cJSON_Duplicate(json_get(set, "spec.template"), true));

    cJSON *spec = json_ensure_object(stack, "spec");
    TRY(fill_in(spec, secret));
    if (!json_bool(spec, "suspend", false))
        json_remove(spec, "suspend"); /* which leaves it to the member */
    json_set(spec, "requireApproval", cJSON_CreateTrue());
    json_set_string(json_ensure_object(json_ensure_object(spec, "kubeconfig"), "secretRef"), "name",
                    cluster);
    describe(stack, set, secret);
    *out = TAKE(stack);
    return NULL;
}
