#include "evenkeel/kube/selector.h"

#include "evenkeel/base/text.h"

#include <string.h>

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

static struct error *validate_expression(const cJSON *expression)
{
    const char *relation = json_string(expression, "operator");
    const cJSON *values = json_member(expression, "values");
    bool takes_values = text_is_one_of(relation, CHOICES("In", "NotIn"));
    const cJSON *value = NULL;

    if (text_is_empty(json_string(expression, "key")) ||
        (!takes_values && !text_is_one_of(relation, CHOICES("Exists", "DoesNotExist"))))
        return error_new(
            "an expression needs a key and the operator In, NotIn, Exists or DoesNotExist");
    if ((values && !cJSON_IsArray(values)) || takes_values != (values && values->child))
        return error_new("In and NotIn take a list of values, and the other operators none");
    cJSON_ArrayForEach (value, values)
        if (!cJSON_IsString(value))
            return error_new("values must be strings");
    return NULL;
}

static struct error *validate_labels(const cJSON *labels)
{
    const cJSON *label = NULL;

    if (labels && !cJSON_IsObject(labels))
        return error_new("labels must be a map");
    cJSON_ArrayForEach (label, labels)
        if (!cJSON_IsString(label))
            return error_new("the value of %s must be a string", label->string);
    return NULL;
}

struct error *selector_validate(const cJSON *selector)
{
    const cJSON *labels = json_member(selector, "matchLabels");
    const cJSON *expressions = json_member(selector, "matchExpressions");
    const cJSON *expression = NULL;
    OWNED(free) char *text = selector_text(selector);

    if (labels || expressions) {
        if (cJSON_GetArraySize(selector) != !!labels + !!expressions ||
            (expressions && !cJSON_IsArray(expressions)))
            return error_new("only matchLabels and a list of matchExpressions go together");
        TRY(validate_labels(labels));
    } else if (!cJSON_IsString(selector)) {
        TRY(validate_labels(selector));
    }
    cJSON_ArrayForEach (expression, expressions)
        TRY(validate_expression(expression));
    return text && text[strspn(text, " \t\r\n,")] ? NULL
                                                  : error_new("it must name at least one label");
}
