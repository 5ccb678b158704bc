/* The requests that carry a manifest. */
#include "correct.h"
#include "steps.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

static void make_conditional(const struct operation *operation, cJSON *manifest)
{
    cJSON *metadata = json_member(manifest, "metadata");

    json_set_string(metadata, "resourceVersion",
                    operation->seen ? operation_condition(operation) : VERSION_OF_NO_OBJECT);
    if (operation->seen)
        json_set_string(metadata, "uid", operation->seen->uid);
}

static void got_answer(struct operation *operation, struct error **error, cJSON **answer);

static void send_apply(struct operation *operation)
{
    enum detail detail = operation->live ? DETAIL_FULL : operation_detail(operation);

    make_conditional(operation, operation->apply.manifest);

    struct request *request = request_new_apply(operation->path, operation->apply.manifest, detail);
    if (operation->apply.dry_run)
        request_add_query(request, "dryRun", "All");
    operation_ask(operation, request, got_answer);
    operation->keeps_warnings = operation->apply.manifest == operation->manifest;
}

/* Two variables of one name are valid, and two containers are not. Only the server knows which. */
static void duplicates_validated(struct operation *operation, struct error **error, cJSON **answer)
{
    bool is_invalid =
        api_is_invalid(*error) && !text_contains((*error)->message, "already allocated");

    (void)answer;
    if (is_invalid || api_is_transient(*error)) {
        list_free_all(&operation->outcome.warnings);
        operation->outcome.error = TAKE(*error);
    } else {
        send_apply(operation);
    }
}

static bool retry_without_duplicates(struct operation *operation, const struct error *error)
{
    bool is_wanted = operation->apply.manifest == operation->manifest;
    OWNED(cJSON_Delete) cJSON *as_written = cJSON_Duplicate(operation->apply.manifest, true);
    OWNED(list_free_all) struct list warnings = {0};

    correct_duplicates(operation->apply.manifest, error, &warnings);
    if (warnings.count == 0)
        return false;
    if (is_wanted)
        LIST_FOREACH (char, warning, &warnings)
            outcome_warn(&operation->outcome, warning);

    if (is_wanted && !operation->routine && !operation->apply.validated) {
        operation->apply.validated = true;
        ask_to_create(operation, as_written, true, duplicates_validated);
    } else {
        send_apply(operation);
    }
    return true;
}

/* Each correction removes something from the manifest, so this comes to an end. */
static void got_answer(struct operation *operation, struct error **error, cJSON **answer)
{
    if (api_is_schema_mismatch(*error) && retry_without_duplicates(operation, *error))
        return;
    if (api_is_invalid(*error) && correct_nulls(operation->apply.manifest, *error))
        send_apply(operation);
    else
        operation->apply.next(operation, error, answer);
}

void ask_to_apply(struct operation *operation, cJSON *manifest, bool dry_run, continuation next)
{
    operation->apply.manifest = manifest;
    operation->apply.dry_run = dry_run;
    operation->apply.next = next;
    send_apply(operation);
}

void ask_to_create(struct operation *operation, const cJSON *manifest, bool dry_run,
                   continuation next)
{
    OWNED(free) char *path = resource_path(operation->resource, operation->namespace, NULL);
    OWNED(cJSON_Delete) cJSON *object = cJSON_Duplicate(manifest, true);
    struct request *request = request_new("POST", path, operation_detail(operation));

    json_remove(json_member(object, "metadata"), "uid");
    json_remove(json_member(object, "metadata"), "resourceVersion");
    request_add_query(request, "fieldManager", FIELD_MANAGER);
    if (dry_run)
        request_add_query(request, "dryRun", "All");
    request_set_body(request, MEDIA_JSON, object);
    operation_ask(operation, request, next);
}

/* A JSON patch, since a PUT would need the right to update as well. */
void ask_to_try_replacement(struct operation *operation, const cJSON *manifest, continuation next)
{
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateArray();
    cJSON *object = cJSON_Duplicate(manifest, true);
    cJSON *step = json_append_object(patch);

    make_conditional(operation, object);
    json_set_string(step, "op", "replace");
    json_set(step, "path", cJSON_CreateString(""));
    json_set(step, "value", object);

    struct request *request =
        request_new_patch(operation->path, MEDIA_JSON_PATCH, patch, DETAIL_METADATA);
    request_add_query(request, "dryRun", "All");
    operation_ask(operation, request, next);
}
