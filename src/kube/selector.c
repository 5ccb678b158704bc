#include "evenkeel/kube/selector.h"

#include "evenkeel/base/text.h"

static void add_expression(struct buffer *text, const cJSON *expression)
{
    const char *key = text_or(json_string(expression, "key"), "");
    const char *relation = json_string(expression, "operator");
    const cJSON *values = json_member(expression, "values");
    const cJSON *value = NULL;

    if (!values || !values->child) {
        buffer_printf(text, ",%s%s", text_equal(relation, "Exists") ? "" : "!", key);
        return;
    }
    buffer_printf(text, ",%s %s (", key, text_equal(relation, "In") ? "in" : "notin");
    cJSON_ArrayForEach (value, values)
        buffer_printf(text, "%s%s", text_or(value->valuestring, ""), value->next ? "," : ")");
}

char *selector_text(const cJSON *selector)
{
    OWNED(buffer_done) struct buffer text = {0};
    const cJSON *labels = json_member(selector, "matchLabels");
    const cJSON *term = NULL;

    if (cJSON_IsString(selector))
        return text_copy(text_or(selector->valuestring, NULL));
    cJSON_ArrayForEach (term, (labels ? labels : selector))
        if (cJSON_IsString(term) && term->string)
            buffer_printf(&text, ",%s=%s", term->string, term->valuestring);
    cJSON_ArrayForEach (term, json_member(selector, "matchExpressions"))
        add_expression(&text, term);
    return text.length > 0 ? text_copy(text.data + 1) : NULL;
}
