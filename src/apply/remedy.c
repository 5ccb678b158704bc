/* Ways past an apply that fails because of the live object, and not because of the manifest: to
 * overrule others' fields, or to find that a field is immutable, so that it may be replaced. */
#include "steps.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/managed_fields.h"

#include <string.h>

/* The remedy did not help, and its own failure would only confuse. */
static void give_up(struct operation *operation, struct error **error)
{
    bool passing = api_is_conflict(*error) || api_is_transient(*error);

    if (api_is_immutable(operation->first_error) && api_is_invalid(*error))
        operation->first_error->kind = ERROR_REFUSED; /* it is invalid as a creation too */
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

/* A webhook or a policy may deny an update in order to protect the object. A stored status is no
 * part of the manifest. Neither is a reason to delete anything. */
static bool may_mean_immutable(const struct error *error)
{
    const cJSON *cause = NULL;

    cJSON_ArrayForEach (cause, json_get(error->status, "details.causes"))
        if (text_starts_with(json_string(cause, "field"), "status"))
            return false;
    return api_is_invalid(error) && !api_is_denial(error);
}

static void conclude_immutable(struct operation *operation)
{
    operation->outcome.error = error_copy(operation->first_error);
    operation->outcome.error->kind = ERROR_IMMUTABLE;
    operation->outcome.replaceable = operation->may_replace;
}

/* The end of a cause's message. The server quotes the field's value before that. */
static const char *complaint_of(const cJSON *cause)
{
    const char *message = text_or(json_string(cause, "message"), "");

    for (const char *colon; (colon = strstr(message, ": "));)
        message = colon + 2;
    return message;
}

static bool share_a_cause(const struct error *one, const struct error *other)
{
    const cJSON *cause = NULL;
    const cJSON *candidate = NULL;

    cJSON_ArrayForEach (cause, json_get(one->status, "details.causes"))
        cJSON_ArrayForEach (candidate, json_get(other->status, "details.causes"))
            if (text_equal(json_string(cause, "field"), json_string(candidate, "field")) &&
                text_equal(complaint_of(cause), complaint_of(candidate)))
                return true;
    return false;
}

/* If the manifest is a valid update once others' fields are out of the way, those are at fault. The
 * trial may also fail for a reason of its own, since it drops fields that a controller has set. */
static void tried_replacement(struct operation *operation, struct error **error, cJSON **answer)
{
    (void)answer;
    if (*error && may_mean_immutable(*error) && share_a_cause(*error, operation->first_error))
        conclude_immutable(operation);
    else
        give_up(operation, error);
}

static void overruled(struct operation *operation, struct error **error, cJSON **answer)
{
    if (api_is_invalid(*error) && may_mean_immutable(operation->first_error))
        ask_to_try_replacement(operation, operation->manifest, tried_replacement);
    else
        rewrite_entries(operation, error, answer);
}

/* Nothing is deleted or overruled for the sake of a manifest that is invalid on its own. */
static void judge_creation(struct operation *operation, struct error **error, cJSON **answer)
{
    bool said_immutable = api_is_immutable(operation->first_error);
    OWNED(cJSON_Delete)
    cJSON *patch = said_immutable ? NULL : overruling_patch(operation, operation->first_error);
    /* Validation comes first, so "already exists" means that nothing else is wrong. */
    bool is_valid = !*error || api_is_conflict(*error);

    (void)answer;
    if (*error && api_is_immutable(*error))
        (*error)->kind = ERROR_REFUSED;

    /* Being forbidden to create a second one, as by a quota, says nothing against the manifest. */
    if (patch && (is_valid || api_is_forbidden(*error)))
        operation_ask_to_patch(operation, patch, DETAIL_METADATA,
                               is_valid ? overruled : rewrite_entries);
    else if (is_valid && said_immutable)
        conclude_immutable(operation);
    else if (is_valid && may_mean_immutable(operation->first_error))
        ask_to_try_replacement(operation, operation->manifest, tried_replacement);
    else if (!is_valid && operation->may_replace && (said_immutable || api_is_invalid(*error)))
        operation->outcome.error = TAKE(*error); /* this is what keeps it from being replaced */
    else if (is_valid)
        operation->outcome.error = error_copy(operation->first_error);
    else
        give_up(operation, error);
}

static bool holds_port(const cJSON *service, int64_t number)
{
    const cJSON *port = NULL;

    cJSON_ArrayForEach (port, json_get(service, "spec.ports"))
        if (json_integer(port, "nodePort", 0) == number)
            return true;
    return json_integer(service, "spec.healthCheckNodePort", 0) == number;
}

/* A second Service cannot have the ports and addresses that the live one holds, though its
 * replacement can. Those that another Service holds must still make the creation fail. */
static void try_without_own_allocations(struct operation *operation, struct error **error,
                                        cJSON **answer)
{
    OWNED(cJSON_Delete) cJSON *service = cJSON_Duplicate(operation->manifest, true);
    cJSON *spec = json_member(service, "spec");
    cJSON *port = NULL;

    if (!operation_take_live(operation, error, answer))
        return;
    cJSON_ArrayForEach (port, json_member(spec, "ports"))
        if (holds_port(operation->live, json_integer(port, "nodePort", -1)))
            json_remove(port, "nodePort");
    if (holds_port(operation->live, json_integer(spec, "healthCheckNodePort", -1)))
        json_remove(spec, "healthCheckNodePort");

    const char *address =
        text_or(json_string(spec, "clusterIP"),
                cJSON_GetStringValue(cJSON_GetArrayItem(json_member(spec, "clusterIPs"), 0)));
    if (text_equal(address, json_string(operation->live, "spec.clusterIP"))) {
        json_remove(spec, "clusterIP");
        json_remove(spec, "clusterIPs");
    }
    ask_to_create(operation, service, true, judge_creation);
}

static void tried_creation(struct operation *operation, struct error **error, cJSON **answer)
{
    if (api_is_invalid(*error) && text_contains((*error)->message, "already allocated"))
        operation_ask(operation, request_new("GET", operation->path, DETAIL_FULL),
                      try_without_own_allocations);
    else
        judge_creation(operation, error, answer);
}

bool remedy_start(struct operation *operation, const struct error *error)
{
    OWNED(cJSON_Delete)
    cJSON *patch = api_is_invalid(error) ? overruling_patch(operation, error) : NULL;

    if (patch || api_is_immutable(error) || may_mean_immutable(error)) {
        ask_to_create(operation, operation->manifest, true, tried_creation);
    } else if (text_contains(error->message, "convert CR to an invalid group/version")) {
        /* Our entry names a version that its CRD no longer has. */
        operation_ask(operation, request_new("GET", operation->path, DETAIL_METADATA),
                      rewrite_entries);
    }
    return operation->request != NULL;
}
