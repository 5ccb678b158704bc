#include "steps.h"

#include "evenkeel/apply/explain.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"

static void (*const starts[])(struct operation *) = {
    [VERB_LOOK_UP] = look_up_start,
    [VERB_INSPECT] = inspect_start,
    [VERB_DRY_RUN] = apply_start,
    [VERB_APPLY] = apply_start,
    [VERB_MARK] = mark_start,
    [VERB_ADOPT] = mark_start,
    [VERB_RELEASE] = release_start,
    [VERB_DELETE] = delete_start,
    [VERB_DELETE_WITH] = delete_with_start,
};

void operation_ask(struct operation *operation, struct request *request, continuation next)
{
    operation->request = request;
    operation->next = next;
}

void operation_ask_to_patch(struct operation *operation, cJSON *patch, enum detail detail,
                            continuation next)
{
    json_set_string(json_ensure_object(patch, "metadata"), "resourceVersion",
                    operation_condition(operation));

    struct request *request = request_new_patch(operation->path, MEDIA_MERGE_PATCH, patch, detail);
    if (operation->verb == VERB_DRY_RUN)
        request_add_query(request, "dryRun", "All");
    operation_ask(operation, request, next);
}

enum detail operation_detail(const struct operation *operation)
{
    return operation->rules->health || operation->keeps_answer ? DETAIL_FULL : DETAIL_METADATA;
}

bool operation_needs_previous(const struct observation *seen)
{
    return seen && (!seen->applied_by_us || seen->shares_lists);
}

const char *operation_condition(const struct operation *operation)
{
    if (operation->live)
        return json_string(operation->live, "metadata.resourceVersion");
    return operation->seen->resource_version;
}

void operation_conclude(struct operation *operation, struct error **error, cJSON **answer)
{
    struct outcome *outcome = &operation->outcome;

    outcome->error = TAKE(*error);
    if (outcome->error)
        return;
    outcome->seen = observation_new(operation->resource, *answer);
    if (operation->keeps_answer)
        outcome->answer = cJSON_Duplicate(*answer, true);
    if (operation->informer && outcome->seen->labelled && operation->verb != VERB_DRY_RUN)
        informer_offer(operation->informer, *answer);
}

bool operation_take_live(struct operation *operation, struct error **error, cJSON **answer)
{
    const struct observation *seen = operation->seen;

    if (*error && !api_is_not_found(*error)) {
        operation->outcome.error = TAKE(*error);
        return false;
    }

    OWNED(shared_release)
    struct observation *now = *answer ? observation_new(operation->resource, *answer) : NULL;
    if (!now || !text_equal(now->uid, seen->uid) || !text_equal(now->owner, seen->owner) ||
        !rival_equal(now->rival, seen->rival) || now->held != seen->held) {
        operation->outcome.error = error_of_kind(ERROR_CONFLICT, "it changed meanwhile");
        return false;
    }
    cJSON_Delete(operation->live);
    operation->live = TAKE(*answer);
    return true;
}

static void start(struct operation *operation)
{
    operation->rules = kind_rules_for(operation->key);
    if (operation->outcome.error)
        return;
    operation->namespace = key_namespace(operation->key);

    /* With the wrong scope, the path would lead to an object that the key does not name. */
    if (operation->resource->namespaced == text_is_empty(operation->namespace)) {
        operation->outcome.gone = operation->verb == VERB_LOOK_UP;
        if (!operation->outcome.gone)
            operation->outcome.error = error_new("its kind has changed scope");
        return;
    }
    operation->path =
        resource_path(operation->resource, operation->namespace, key_name(operation->key));
    starts[operation->verb](operation);
}

static void go_on(struct operation *operation)
{
    OWNED(request_free) struct request *request = TAKE(operation->request);
    OWNED(cJSON_Delete) cJSON *answer = NULL;
    OWNED(error_free) struct error *error = request_result(request, &answer);

    if (operation->keeps_warnings)
        LIST_FOREACH (char, warning, &request->warnings)
            outcome_warn(&operation->outcome, explain_warning(warning, operation->rules));
    operation->as_operator = operation->keeps_warnings = false;
    operation->next(operation, &error, &answer);
}

static bool run_round(struct client account, const struct list *operations)
{
    OWNED(list_done) struct list for_account = {0};
    OWNED(list_done) struct list for_operator = {0};

    LIST_FOREACH (struct operation, operation, operations)
        if (operation->request)
            list_add(operation->as_operator ? &for_operator : &for_account, operation->request);
    client_run_all(account, &for_account);
    client_run_all((struct client){.transport = account.transport}, &for_operator);
    LIST_FOREACH (struct operation, operation, operations)
        if (operation->request)
            go_on(operation);
    return for_account.count + for_operator.count > 0;
}

void operations_run(struct client account, const struct list *operations)
{
    LIST_FOREACH (struct operation, operation, operations)
        start(operation);
    while (run_round(account, operations))
        continue;
    LIST_FOREACH (struct operation, operation, operations)
        explain_error(operation->outcome.error, operation->rules);
}

void operation_free(void *pointer)
{
    struct operation *operation = pointer;

    if (!operation)
        return;
    list_done(&operation->ignored);
    cJSON_Delete(operation->manifest);
    cJSON_Delete(operation->previous);
    outcome_done(&operation->outcome);
    free(operation->namespace);
    free(operation->path);
    cJSON_Delete(operation->live);
    cJSON_Delete(operation->trial);
    error_free(operation->first_error);
    free(operation);
}
