#include "evenkeel/apply/explain.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#include <string.h>

/* What the server adds to every mistake in a custom resource that has CEL rules. */
#define RULES_NOT_CHECKED ", <nil>: Invalid value: "

static void keep_after(struct error *error, const char *marker)
{
    const char *found = strstr(error->message, marker);

    if (found)
        text_replace(&error->message, text_copy(found + strlen(marker)));
}

static void cut_at(struct error *error, const char *marker)
{
    char *found = strstr(error->message, marker);

    if (found)
        *found = '\0';
}

/* Fields and kinds of mistake, with none of the server's prose, which quotes values. */
static char *summary_of_causes(const struct error *error)
{
    struct buffer summary = {0};
    const cJSON *cause = NULL;

    buffer_printf(&summary, "refused as %s",
                  text_or(json_string(error->status, "reason"), "an error"));
    cJSON_ArrayForEach (cause, json_get(error->status, "details.causes"))
        if (!text_is_empty(json_string(cause, "field")))
            buffer_printf(&summary, ", %s: %s", json_string(cause, "field"),
                          text_or(json_string(cause, "reason"), "invalid"));
    if (api_is_immutable(error))
        buffer_add_text(&summary, ", which is immutable");
    buffer_add_text(&summary, " (the server's words are withheld, as they may quote the Secret)");
    return buffer_take(&summary);
}

static bool cannot_quote_values(const struct error *error)
{
    return !error->status || api_is_unreachable(error) || api_is_not_found(error) ||
           api_is_conflict(error) ||
           json_find(json_get(error->status, "details.causes"), "reason", "NamespaceTerminating");
}

void explain_error(struct error *error, const struct kind_rules *rules)
{
    if (!error)
        return;
    if (api_is_schema_mismatch(error)) {
        keep_after(error, "): ");
        cut_at(error, ", got ");
        if (kind_is(rules, KIND_SECRET))
            cut_at(error, " [");
    } else if (api_lacks_right_silently(error)) {
        text_replace(&error->message,
                     text_format("the Stack's account cannot create resource \"%s\"",
                                 text_or(json_string(error->status, "details.kind"), "")));
    } else if (api_lacks_right(error) || api_is_over_quota(error)) {
        keep_after(error, "is forbidden: ");
    } else if (kind_is(rules, KIND_SECRET) && !cannot_quote_values(error)) {
        text_replace(&error->message, summary_of_causes(error));
    } else if (api_is_invalid(error)) {
        keep_after(error, "\" is invalid: ");
        if (error->message[0] == '[' && strstr(error->message, RULES_NOT_CHECKED)) {
            keep_after(error, "[");
            cut_at(error, RULES_NOT_CHECKED);
        }
    }
}

const char *explain_warning(const char *warning, const struct kind_rules *rules)
{
    if (kind_is(rules, KIND_SECRET))
        return "the server sent a warning (its words are withheld, as they may quote the Secret; "
               "kubectl apply --dry-run=server shows them)";
    return warning;
}
