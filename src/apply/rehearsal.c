/* An apply that changes nothing is still a write, and a mutating webhook may stamp each write with
 * the time. On a Pod template that starts a rollout. So an apply that is expected to change nothing
 * is tried as a dry run. */
#include "steps.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/managed_fields.h"
#include "evenkeel/payload/shared_lists.h"

static cJSON *content_of(const cJSON *object)
{
    cJSON *copy = cJSON_Duplicate(object, true);
    cJSON *metadata = json_member(copy, "metadata");

    json_remove(metadata, "generation");
    json_remove(metadata, "managedFields");
    json_remove(metadata, "resourceVersion");
    json_remove(json_member(metadata, "annotations"), ANNOTATION_KEPT_ENTRIES);
    json_canonicalize(copy);
    return copy;
}

/* Members must be in the same order. cJSON_Compare() takes time that doubles with each level. */
static bool are_equal(const cJSON *a, const cJSON *b)
{
    OWNED(free) char *text_of_a = a ? json_print(a) : NULL;
    OWNED(free) char *text_of_b = b ? json_print(b) : NULL;

    return text_equal(text_of_a, text_of_b);
}

bool contents_differ(const cJSON *a, const cJSON *b)
{
    OWNED(cJSON_Delete) cJSON *content_of_a = content_of(a);
    OWNED(cJSON_Delete) cJSON *content_of_b = content_of(b);

    return !are_equal(content_of_a, content_of_b);
}

/* Whether `applied` differs from `live` in a place that `touched`, the result of a write that asks
 * for no change, leaves as it is. */
static bool differs_beyond(const cJSON *live, const cJSON *applied, const cJSON *touched)
{
    const cJSON *member = NULL;

    if (are_equal(live, applied))
        return false;
    if (cJSON_IsObject(applied) && cJSON_IsObject(touched)) {
        cJSON_ArrayForEach (member, applied)
            if (differs_beyond(json_member(live, member->string), member,
                               json_member(touched, member->string)))
                return true;
        cJSON_ArrayForEach (member, touched)
            if (!json_member(applied, member->string))
                return true;
        return false;
    }
    if (cJSON_IsArray(applied) && cJSON_IsArray(touched)) {
        int count = cJSON_GetArraySize(applied);

        for (int i = 0; i < count; i++)
            if (differs_beyond(cJSON_GetArrayItem(live, i), cJSON_GetArrayItem(applied, i),
                               cJSON_GetArrayItem(touched, i)))
                return true;
        return count != cJSON_GetArraySize(touched);
    }
    return are_equal(live, touched);
}

static bool trial_differs_beyond(const struct operation *operation, const cJSON *touched)
{
    OWNED(cJSON_Delete) cJSON *live = content_of(operation->live);
    OWNED(cJSON_Delete) cJSON *applied = content_of(operation->trial);
    OWNED(cJSON_Delete) cJSON *content_of_touched = content_of(touched);

    return differs_beyond(live, applied, content_of_touched);
}

static bool holds_the_same_fields(const cJSON *live, const cJSON *applied)
{
    return are_equal(json_member(managed_fields_ours(live), "fieldsV1"),
                     json_member(managed_fields_ours(applied), "fieldsV1"));
}

/* It is sent after the apply, so a timestamp that differs there differs here too. */
static void ask_to_touch(struct operation *operation, cJSON **applied, continuation next)
{
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateObject();

    cJSON_Delete(operation->trial);
    operation->trial = TAKE(*applied);
    operation_ask_to_patch(operation, patch, DETAIL_FULL, next);
    if (operation->verb != VERB_DRY_RUN)
        request_add_query(operation->request, "dryRun", "All");
}

static void discount(struct operation *operation, struct error **error, cJSON **answer)
{
    if (api_is_conflict(*error) || api_is_transient(*error))
        operation->outcome.error = TAKE(*error);
    else if (!*error)
        operation->outcome.changed = trial_differs_beyond(operation, *answer);
}

void rehearsal_discount_admission(struct operation *operation, cJSON **answer)
{
    if (operation->outcome.changed && holds_the_same_fields(operation->live, *answer))
        ask_to_touch(operation, answer, discount);
}

/* The real apply knows the remedies for a refusal. */
static void handle_error(struct operation *operation, struct error **error)
{
    if (api_is_conflict(*error) || api_is_transient(*error))
        operation->outcome.error = TAKE(*error);
    else
        apply_send(operation);
}

static void touched(struct operation *operation, struct error **error, cJSON **answer)
{
    if (*error)
        handle_error(operation, error);
    else if (trial_differs_beyond(operation, *answer))
        apply_send(operation);
    else
        operation_conclude(operation, error, &operation->live);
}

static void compare_with_live(struct operation *operation, struct error **error, cJSON **answer)
{
    if (*error)
        handle_error(operation, error);
    else if (!holds_the_same_fields(operation->live, *answer))
        apply_send(operation);
    else if (contents_differ(operation->live, *answer))
        ask_to_touch(operation, answer, touched);
    else
        operation_conclude(operation, error, &operation->live);
}

static void got_live(struct operation *operation, struct error **error, cJSON **answer)
{
    if (operation_take_live(operation, error, answer))
        rehearsal_start(operation);
}

/* An apply that changes something renews the time in our entry, so for most objects one request
 * shows that there is nothing to do. */
static void compare_with_seen(struct operation *operation, struct error **error, cJSON **answer)
{
    OWNED(shared_release)
    struct observation *tried = *error ? NULL : observation_new(operation->resource, *answer);

    if (!tried)
        handle_error(operation, error);
    else if (tried->applied == operation->seen->applied)
        operation->outcome.seen = shared_retain((void *)operation->seen);
    else
        operation_ask(operation, request_new("GET", operation->path, DETAIL_FULL), got_live);
}

void rehearsal_start(struct operation *operation)
{
    ask_to_apply(operation, operation->manifest, true,
                 operation->live ? compare_with_live : compare_with_seen);
}

static bool has_empty_collection(const cJSON *value)
{
    const cJSON *child = NULL;

    cJSON_ArrayForEach (child, value)
        if (has_empty_collection(child))
            return true;
    return !value->child && (cJSON_IsArray(value) || cJSON_IsObject(value));
}

/* Where the server fills defaults into an atomic field, or drops an empty list or map, every apply
 * renews the time in our entry. It undoes the first kind of renewal unless that moves our entry
 * past another manager's, and Kubernetes 1.30 keeps the second. */
bool rehearsal_needs_live(const struct operation *operation)
{
    return operation->seen->applied_by_other || has_empty_collection(operation->manifest);
}
