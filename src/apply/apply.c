/* Server-side apply of one manifest, for real or as a dry run. */
#include "evenkeel/apply/yield.h"
#include "steps.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/managed_fields.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/payload/shared_lists.h"

#define REPLICAS "/spec/replicas"

/* The apply was conditional, so any new version is our doing. But that may be no more than a change
 * of who holds a field, and a dry run makes no version. Where the live object is at hand, it tells.
 */
static bool has_changed(const struct operation *operation, const cJSON *answer)
{
    if (!operation->seen || operation->first_error)
        return true;
    if (operation->live)
        return contents_differ(operation->live, answer);
    return !text_equal(operation->outcome.seen->resource_version, operation_condition(operation));
}

static void created(struct operation *operation, struct error **error, cJSON **answer)
{
    operation_conclude(operation, error, answer);
    operation->outcome.changed = operation->outcome.seen != NULL;
}

/* Some aggregated APIs cannot create by our apply. Calico's refuses the resourceVersion that keeps
 * it from overwriting, and some of its releases answer that a policy is not found. */
static bool needs_plain_creation(const struct operation *operation, const struct error *error)
{
    if (api_is_not_found(error))
        return text_equal(json_string(error->status, "details.name"), key_name(operation->key)) &&
               !text_equal(json_string(error->status, "details.kind"), resource_namespaces.plural);
    return !api_is_conflict(error) && !api_is_schema_mismatch(error) &&
           text_contains_one_of(json_string(error->status, "message"),
                                CHOICES("resourceVersion", "ResourceVersion"));
}

static void applied(struct operation *operation, struct error **error, cJSON **answer)
{
    bool dry_run = operation->verb == VERB_DRY_RUN;

    if (*error && !operation->seen && needs_plain_creation(operation, *error)) {
        ask_to_create(operation, operation->manifest, dry_run, created);
        operation->keeps_warnings = true;
        return;
    }
    if (*error && operation->seen && !operation->first_error && remedy_start(operation, *error)) {
        operation->first_error = TAKE(*error);
        return;
    }
    if (*error && !operation->seen && api_is_immutable(*error))
        (*error)->kind = ERROR_REFUSED; /* whatever its words, a creation changes no field */
    operation_conclude(operation, error, answer);
    operation->outcome.changed = operation->outcome.seen && has_changed(operation, *answer);
    if (operation->outcome.changed && operation->compares && operation->live &&
        !operation->first_error)
        rehearsal_discount_admission(operation, answer);
}

void apply_send(struct operation *operation)
{
    ask_to_apply(operation, operation->manifest, operation->verb == VERB_DRY_RUN, applied);
}

/* An autoscaler's write makes the object suspect, and usually leaves nothing to repair. */
static bool expects_no_change(const struct operation *operation)
{
    return operation->verb == VERB_APPLY && operation->seen &&
           (operation->routine || (operation->repairs && operation->seen->scaled_by_other));
}

static void send_or_rehearse(struct operation *operation)
{
    if (expects_no_change(operation))
        rehearsal_start(operation);
    else
        apply_send(operation);
}

static bool drops_replicas(const struct operation *operation)
{
    return operation->seen->we_hold_replicas && !json_get(operation->manifest, "spec.replicas");
}

static bool replicas_in_question(const struct operation *operation)
{
    return kind_is(operation->rules, KIND_SCALABLE) &&
           (operation->seen->scaled_by_other || drops_replicas(operation));
}

static bool is_autoscaled(const struct operation *operation, const cJSON *autoscalers)
{
    const cJSON *autoscaler = NULL;

    cJSON_ArrayForEach (autoscaler, json_member(autoscalers, "items")) {
        const cJSON *target = json_get(autoscaler, "spec.scaleTargetRef");

        if (text_equal(json_string(target, "kind"), operation->resource->kind) &&
            text_equal(json_string(target, "name"), key_name(operation->key)))
            return true;
    }
    return false;
}

static void got_autoscalers(struct operation *operation, struct error **error, cJSON **answer)
{
    const cJSON *holder = managed_fields_other_holder(operation->live, REPLICAS);
    bool scaled = text_equal(json_string(holder, "subresource"), "scale") &&
                  !managed_fields_is_kubectl(holder);
    /* The mark of a HorizontalPodAutoscaler outlives it, so that one has to be found as well. */
    bool by_built_in = text_equal(json_string(holder, "manager"), "kube-controller-manager");

    if (*error && !api_is_forbidden(*error)) {
        operation->outcome.error = TAKE(*error);
        return;
    }
    if ((scaled && (!by_built_in || *error)) ||
        ((scaled || drops_replicas(operation)) && is_autoscaled(operation, *answer)))
        yield_field(operation->manifest, operation->live, REPLICAS);
    send_or_rehearse(operation);
}

void apply_to_live(struct operation *operation, struct error **error, cJSON **answer)
{
    OWNED(list_free_all) struct list placeholders = {0};

    if (!operation_take_live(operation, error, answer))
        return;
    if (shared_lists_in_use(operation->live))
        shared_lists_merge(operation->manifest, operation->previous, operation->live);
    placeholders_find(operation->manifest, operation->rules, &placeholders);
    LIST_FOREACH (char, pointer, &placeholders)
        placeholder_yield(operation->manifest, operation->live, pointer);
    LIST_FOREACH (char, pointer, &operation->ignored)
        yield_field(operation->manifest, operation->live, pointer);
    marks_set(operation->manifest, operation->owner); /* whatever has been ignored */

    if (replicas_in_question(operation)) {
        OWNED(free) char *path = resource_path(&resource_autoscalers, operation->namespace, NULL);

        operation_ask(operation, request_new("GET", path, DETAIL_FULL), got_autoscalers);
    } else {
        send_or_rehearse(operation);
    }
}

/* A field that a patch or a POST of ours has set would stay when a manifest drops it. */
static bool needs_absorbing(const struct operation *operation)
{
    return operation->verb == VERB_APPLY && operation->seen->patched_by_us;
}

static void absorb_our_patch(struct operation *operation, struct error **error, cJSON **answer)
{
    if (operation_take_live(operation, error, answer))
        ask_to_absorb(operation, DETAIL_FULL, apply_to_live);
}

static bool may_have_to_yield(const struct operation *operation)
{
    OWNED(list_free_all) struct list placeholders = {0};

    placeholders_find(operation->manifest, operation->rules, &placeholders);
    return placeholders.count + operation->ignored.count > 0 || replicas_in_question(operation) ||
           operation->seen->shares_lists;
}

static bool needs_live(const struct operation *operation)
{
    return operation->compares || may_have_to_yield(operation) ||
           (expects_no_change(operation) && rehearsal_needs_live(operation));
}

static void prepare(const struct operation *operation, cJSON *manifest)
{
    marks_set(manifest, operation->owner);
    if (!operation->resource->namespaced)
        json_remove(json_member(manifest, "metadata"), "namespace");
}

void apply_start(struct operation *operation)
{
    prepare(operation, operation->manifest);
    if (operation->previous)
        prepare(operation, operation->previous);

    if (!operation->seen)
        apply_send(operation);
    else if (needs_absorbing(operation))
        operation_ask(operation, request_new("GET", operation->path, DETAIL_METADATA),
                      absorb_our_patch);
    else if (operation->verb == VERB_APPLY && !operation->seen->applied_by_us)
        reclaim_start(operation);
    else if (needs_live(operation))
        operation_ask(operation, request_new("GET", operation->path, DETAIL_FULL), apply_to_live);
    else
        send_or_rehearse(operation);
}
