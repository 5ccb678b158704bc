/* Ways past an apply that fails because of the live object, and not because of the manifest. */
#include "evenkeel/apply/steps.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/managed_fields.h"

#include <string.h>

/* The remedy did not help, and its own failure would only confuse. */
static void give_up(struct operation *operation, struct error **error)
{
    bool passing = api_is_conflict(*error) || api_is_unreachable(*error);

    operation->outcome.error = passing ? TAKE(*error) : error_copy(operation->first_error);
}

static void entries_rewritten(struct operation *operation, struct error **error, cJSON **answer)
{
    if (*error) {
        give_up(operation, error);
    } else if (operation->verb == VERB_DRY_RUN) {
        operation->outcome.changed = true; /* one dry run cannot build on another */
    } else if (operation_take_live(operation, error, answer)) {
        apply_send(operation);
    }
}

void ask_to_absorb(struct operation *operation, enum detail detail, continuation next)
{
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateObject();

    json_set(json_ensure_object(patch, "metadata"), "managedFields",
             managed_fields_absorb(operation->live, (const char *const[]){NULL},
                                   operation->resource->api_version));
    operation_ask_to_patch(operation, patch, detail, next);
}

static void rewrite_entries(struct operation *operation, struct error **error, cJSON **answer)
{
    if (*error || operation->verb == VERB_DRY_RUN)
        entries_rewritten(operation, error, answer);
    else if (operation_take_live(operation, error, answer))
        ask_to_absorb(operation, DETAIL_METADATA, entries_rewritten);
}

/* Adds to a merge patch so that a field which validation named, such as "spec.ports[1].name",
 * becomes as the manifest has it: a list is replaced whole, and what the manifest lacks is removed.
 * False where the manifest's own value is at fault. */
static bool overrule(cJSON *patch, const cJSON *manifest, const char *field)
{
    size_t length = strcspn(field, ".[");
    OWNED(free) char *name = text_copy_n(field, length);
    const cJSON *wanted = json_member(manifest, name);
    const cJSON *sibling = NULL;

    if (cJSON_IsObject(wanted) && field[length] == '.')
        return overrule(json_ensure_object(patch, name), wanted, field + length + 1);
    if (cJSON_IsObject(wanted) && !wanted->child) {
        /* An apply that takes the last member out of an object leaves null in its place. */
        json_set(patch, name, cJSON_CreateNull());
        return true;
    }
    if (length == 0 || (wanted && !cJSON_IsArray(wanted)))
        return false;

    /* A sibling such as `type` often decides what is valid here, and has to change with it. */
    cJSON_ArrayForEach (sibling, manifest)
        if (!cJSON_IsObject(sibling) && !cJSON_IsArray(sibling))
            json_set(patch, sibling->string, cJSON_Duplicate(sibling, false));
    json_set(patch, name, wanted ? cJSON_Duplicate(wanted, true) : cJSON_CreateNull());
    return true;
}

/* An apply merges, and the blend of our fields with others' or with defaults can be invalid: two
 * ports of one name, or `Recreate` beside a `rollingUpdate`. NULL if that cannot be the cause. */
static cJSON *overruling_patch(const struct operation *operation, const struct error *error)
{
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateObject();
    const cJSON *cause = NULL;

    cJSON_ArrayForEach (cause, json_get(error->status, "details.causes")) {
        const char *field = text_or(json_string(cause, "field"), "");

        if (text_starts_with(field, "metadata") || text_starts_with(field, "status") ||
            !overrule(patch, operation->manifest, field))
            return NULL;
    }
    return patch->child ? TAKE(patch) : NULL;
}

/* Validation comes first, so "already exists" means that nothing else is wrong. A Service trips
 * over the ports and the address that it holds itself. */
static bool could_be_created(const struct error *error)
{
    return !error || api_is_conflict(error) || text_contains(error->message, "already allocated");
}

static void overrule_if_valid(struct operation *operation, struct error **error, cJSON **answer)
{
    OWNED(cJSON_Delete) cJSON *patch = overruling_patch(operation, operation->first_error);

    (void)answer;
    /* Being forbidden to create a second one, as by a quota, says nothing against the manifest. */
    if (could_be_created(*error) || api_is_forbidden(*error))
        operation_ask_to_patch(operation, patch, DETAIL_METADATA, rewrite_entries);
    else
        give_up(operation, error);
}

static void replace_if_valid(struct operation *operation, struct error **error, cJSON **answer)
{
    (void)answer;
    operation->outcome.replaceable = could_be_created(*error);
    operation->outcome.error =
        operation->outcome.replaceable ? error_copy(operation->first_error) : TAKE(*error);
}

/* Nothing is deleted or overruled for the sake of a manifest that is invalid on its own. */
static void try_on_its_own(struct operation *operation, continuation next)
{
    OWNED(free) char *path = resource_path(operation->resource, operation->namespace, NULL);
    struct request *request = request_new("POST", path, DETAIL_METADATA);
    cJSON *metadata = json_member(operation->manifest, "metadata");

    json_remove(metadata, "uid");
    json_remove(metadata, "resourceVersion");
    request_add_query(request, "dryRun", "All");
    request_set_body(request, MEDIA_JSON, operation->manifest);
    operation_ask(operation, request, next);
}

bool remedy_start(struct operation *operation, const struct error *error)
{
    OWNED(cJSON_Delete)
    cJSON *patch = api_is_invalid(error) ? overruling_patch(operation, error) : NULL;

    if (api_is_immutable(error)) {
        if (operation->may_replace)
            try_on_its_own(operation, replace_if_valid);
    } else if (patch) {
        try_on_its_own(operation, overrule_if_valid);
    } else if (text_contains(error->message, "convert CR to an invalid group/version")) {
        /* Our entry names a version that its CRD no longer has. */
        operation_ask(operation, request_new("GET", operation->path, DETAIL_METADATA),
                      rewrite_entries);
    }
    return operation->request != NULL;
}
