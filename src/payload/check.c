#include "evenkeel/payload/check.h"

#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/exec_stream.h"
#include "evenkeel/kube/selector.h"
#include "evenkeel/payload/health.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/kinds.h"

#include <stdarg.h>
#include <string.h>
#include <strings.h>

#define VALUE_LIMIT 100

struct check_result check_result_of(enum truth status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *message = text_vformat(format, arguments);
    va_end(arguments);
    return (struct check_result){status, .message = message};
}

static char *key_of(const cJSON *settings, const char *namespace)
{
    return key_for(text_or(json_string(settings, "apiVersion"), ""),
                   text_or(json_string(settings, "kind"), ""), namespace,
                   text_or(json_string(settings, "name"), ""));
}

static struct error *validate_object(const cJSON *settings)
{
    OWNED(free) char *key = key_of(settings, json_string(settings, "namespace"));
    const cJSON *expected = json_member(settings, "equals");

    if (!key_is_valid(key))
        return error_new("object needs an apiVersion, a kind and a valid name");
    if (!json_member(settings, "path") != !expected)
        return error_new("path and equals go together");
    if (cJSON_IsObject(expected) || cJSON_IsArray(expected))
        return error_new("equals takes a string, a number or a boolean");
    return NULL;
}

static struct error *validate_exec(const cJSON *settings)
{
    OWNED(free) char *query = exec_command_query(json_member(settings, "command"));

    if (!*query)
        return error_new("exec needs a command");
    if (strlen(query) > EXEC_COMMAND_LIMIT)
        return error_new(
            "the command passes the limit of %zu bytes in a URL: keep a long script in the Pod",
            EXEC_COMMAND_LIMIT);
    return error_wrap(selector_validate(json_member(settings, "selector")), "selector");
}

struct error *check_normalize(cJSON *check, const char *namespace)
{
    cJSON *exec = json_member(check, "exec");
    cJSON *settings = exec ? exec : json_member(check, "object");

    if (!cJSON_IsObject(settings))
        return error_new("a check holds either object or exec");
    if (text_is_empty(json_string(settings, "namespace")))
        json_set_string(settings, "namespace", namespace);

    /* They may stand inside `object` or beside it. */
    for (const char *const *name = CHOICES("condition", "path", "equals"); *name && !exec; name++)
        if (json_member(check, *name))
            json_set(settings, *name, cJSON_DetachItemFromObjectCaseSensitive(check, *name));
    if (json_member(settings, "condition") && json_member(settings, "path"))
        return error_new("a check has either condition or path");
    json_canonicalize(check);
    return exec ? validate_exec(settings) : validate_object(settings);
}

bool check_is_about(const cJSON *check, const char *key)
{
    const cJSON *settings = json_member(check, "object");

    if (!text_equal(json_string(settings, "name"), key_name(key)))
        return false;

    bool cluster_scoped = *key_location(key) == '/';
    OWNED(free)
    char *own = key_of(settings, cluster_scoped ? NULL : json_string(settings, "namespace"));
    return text_equal(own, key);
}

char *check_key(const cJSON *check)
{
    const cJSON *settings = json_member(check, "object");

    return settings ? key_of(settings, json_string(settings, "namespace")) : NULL;
}

char *check_label(const cJSON *check, const char *home)
{
    OWNED(free) char *key = check_key(check);

    if (key)
        return key_label(key, home);

    OWNED(free) char *selector = selector_text(json_get(check, "exec.selector"));
    return text_format("exec in %s", text_or(selector, ""));
}

/* What a controller said about an earlier generation says nothing about this one. */
static bool is_stale(const struct resource *resource, const cJSON *object, const cJSON *condition)
{
    int64_t observed = json_integer(condition, "observedGeneration",
                                    json_integer(object, "status.observedGeneration", INT64_MAX));

    return resource->has_status && observed < json_integer(object, "metadata.generation", 0);
}

static struct check_result not_observed(void)
{
    return check_result_of(TRUTH_FALSE, "its controller has not seen the latest change");
}

static struct check_result judge_condition(const struct resource *resource, const cJSON *object,
                                           const char *type)
{
    const cJSON *condition = condition_find(object, type);
    const char *why = text_or(json_string(condition, "message"), json_string(condition, "reason"));

    if (!condition)
        return check_result_of(TRUTH_FALSE, "it has no condition %s", type);
    if (is_stale(resource, object, condition))
        return not_observed();
    return check_result_of(condition_is(object, type, "True") ? TRUTH_TRUE : TRUTH_FALSE,
                           "%s is %s%s%s", type, text_or(json_string(condition, "status"), "unset"),
                           text_is_empty(why) ? "" : ": ", text_or(why, ""));
}

static char *scalar_text(const cJSON *value)
{
    return cJSON_IsString(value) ? text_copy(value->valuestring) : json_print(value);
}

static struct check_result judge_path(const cJSON *settings, const struct resource *resource,
                                      const cJSON *object, const struct kind_rules *rules)
{
    const char *pointer = json_string(settings, "path");
    const cJSON *found = pointer_get(object, pointer);
    const cJSON *expected = json_member(settings, "equals");

    if (!found)
        return check_result_of(TRUTH_FALSE, "it has nothing at %s", pointer);
    if (text_starts_with(pointer, "/status/") && is_stale(resource, object, NULL))
        return not_observed();

    /* As text, since YAML makes a number of `3`, and a boolean of the `True` of a condition. */
    OWNED(free) char *is = scalar_text(found);
    OWNED(free) char *wanted = scalar_text(expected);
    if (cJSON_IsBool(expected) ? strcasecmp(is, wanted) == 0 : text_equal(is, wanted))
        return check_result_of(TRUTH_TRUE, "%s is as expected", pointer);
    if (kind_is(rules, KIND_SECRET))
        return check_result_of(TRUTH_FALSE, "%s is not as expected", pointer);

    OWNED(free) char *excerpt = text_one_line(is, VALUE_LIMIT);
    return check_result_of(TRUTH_FALSE, "%s is %s, not %s", pointer, excerpt, wanted);
}

struct check_result check_judge(const cJSON *settings, const struct resource *resource,
                                const cJSON *object)
{
    OWNED(free) char *key = key_of(settings, NULL);
    const struct kind_rules *rules = kind_rules_for(key);

    if (json_string(settings, "condition"))
        return judge_condition(resource, object, json_string(settings, "condition"));
    if (json_string(settings, "path"))
        return judge_path(settings, resource, object, rules);
    if (json_string(object, "metadata.deletionTimestamp"))
        return check_result_of(TRUTH_FALSE, "it is being deleted");

    struct health health =
        rules->health ? rules->health(object, resource->has_status) : (struct health){0};
    if (health.state > HEALTH_PRESUMED)
        return check_result_of(TRUTH_FALSE, "%s", health.message);
    return (struct check_result){TRUTH_TRUE, health.state == HEALTH_PRESUMED, text_copy("healthy")};
}
