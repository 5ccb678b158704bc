/* Ties a Stack's kinds to the shared watches, and reads its objects' states from them. */
#include "stages.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/definitions.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/plan/planner.h"

#define FIRST_REBIND_MS 25
#define SLOWEST_REBIND_MS (10 * SECOND_MS)

/* A page is one tree in memory. */
#define METADATA_PAGE 500
#define OBJECT_PAGE 100
#define SCHEMA_PAGE 10

struct watch {
    struct kind_view view; /* first, so that an object's `kind` leads back here */
    const struct resource *resource;
    struct informer *informer;
    char *namespace; /* or NULL for all */
    bool confined; /* the credential may not watch all, so each namespace has a watch of its own */
    bool is_doubted; /* the server has no such path as `resource` gives */
    bool has_sought_definition;
    unsigned failures;
    int64_t failed_ms;
    unsigned sweep;
};

const struct resource *watched_resource(const struct tracked *object)
{
    return ((const struct watch *)object->kind)->resource;
}

struct informer *watching_informer(const struct tracked *object)
{
    return ((const struct watch *)object->kind)->informer;
}

void stack_doubt_discovery(const struct tracked *object)
{
    ((struct watch *)object->kind)->is_doubted = true;
}

static void unbind(struct stack *stack, struct watch *watch)
{
    informer_pool_unsubscribe(stack->target.cluster->informers, TAKE(watch->informer),
                              stack->owner);
    text_replace(&watch->view.definition_key, NULL);
    watch->resource = NULL;
}

static void drop(struct stack *stack, const char *type)
{
    struct watch *watch = map_remove(&stack->observe.watches, type);

    unbind(stack, watch);
    error_free(watch->view.problem);
    free(watch->namespace);
    free(watch);
}

void stack_stop_observing(struct stack *stack)
{
    map_clear(&stack->model.objects, tracked_free);
    MAP_FOREACH (slot, &stack->observe.watches)
        drop(stack, slot->key);
}

static struct watch_target target_for(const struct watch *watch, const char *type)
{
    const struct kind_rules *rules = kind_rules_for(type);
    struct watch_target target = {watch->resource, LABEL_STACK, !rules->health, METADATA_PAGE,
                                  watch->namespace};

    if (rules->health)
        target.page_size = kind_is(rules, KIND_SCHEMA) ? SCHEMA_PAGE : OBJECT_PAGE;
    return target;
}

static void bind_watch(struct stack *stack, struct watch *watch, const char *type,
                       const char *api_version)
{
    OWNED(free) char *group = key_group(type);
    OWNED(free) char *kind = key_kind(type);
    struct kind_view *view = &watch->view;

    error_replace(&view->problem, discovery_find_any_version(stack_target(stack).discovery,
                                                             api_version, kind, &watch->resource));
    view->may_have_objects = true;
    watch->has_sought_definition = false;
    if (view->problem) {
        view->watch_state =
            api_is_not_found(view->problem) ? WATCH_KIND_NOT_SERVED : WATCH_DISCOVERY_FAILED;
        return;
    }

    OWNED(free) char *definition = text_format("%s.%s", watch->resource->plural, group);
    view->definition_key =
        key_for(resource_definitions.api_version, resource_definitions.kind, NULL, definition);
    watch->informer = informer_pool_subscribe(stack->target.cluster->informers,
                                              target_for(watch, type), stack->owner);
}

/* False if the kind is not served at this version any more. */
static bool read_state(struct watch *watch)
{
    struct kind_view *view = &watch->view;
    enum informer_state state = informer_state(watch->informer, &view->problem);

    view->watch_state = state == INFORMER_SYNCED ? WATCH_SYNCED : WATCH_LISTING;
    if (state == INFORMER_SYNCED)
        watch->failures = 0;
    if (state != INFORMER_FAILED || api_is_not_found(view->problem))
        return state != INFORMER_FAILED;
    view->watch_state = WATCH_FAILED;
    view->problem = error_wrap(view->problem, "cannot watch its kind");
    return true;
}

static int64_t rebind_time_ms(const struct watch *watch)
{
    if (watch->failures == 0)
        return 0;
    return watch->failed_ms + backoff_ms(FIRST_REBIND_MS, watch->failures - 1, SLOWEST_REBIND_MS);
}

/* A CRD may be deleted and defined anew, with another scope or plural, while its watch goes on. */
static void discover_again(struct stack *stack, struct watch *watch, const char *api_version)
{
    const struct resource *resource = NULL;

    watch->is_doubted = false;
    if (!watch->resource)
        return;
    discovery_forget(stack_target(stack).discovery, watch->resource->api_version);
    error_free(discovery_find_any_version(stack_target(stack).discovery, api_version,
                                          watch->resource->kind, &resource));
    if (!resource || resource == watch->resource)
        return;
    unbind(stack, watch);
    watch->failures = 0;
    model_verify_all(&stack->model);
    preflight_reset(&stack->model);
}

static void refresh(struct stack *stack, struct watch *watch, const char *type,
                    const char *api_version)
{
    const struct model *model = &stack->model;

    if (watch->is_doubted)
        discover_again(stack, watch, api_version);
    if (watch->informer && read_state(watch))
        return;
    if (watch->failed_ms < model->unblocked_ms)
        watch->failures = 0;
    if (rebind_time_ms(watch) <= model->now_ms) {
        if (watch->resource)
            discovery_forget(stack_target(stack).discovery, watch->resource->api_version);
        unbind(stack, watch);
        bind_watch(stack, watch, type, api_version);
        watch->failures++;
        watch->failed_ms = model->now_ms;
        if (watch->informer)
            read_state(watch);
    }
}

/* A kind that is wanted, or whose objects may be waiting to be pruned, is asked for until it is
 * served. */
static void poll_if_unwatched(struct stack *stack, const struct watch *watch)
{
    if (!watch->confined && (!watch->informer || api_is_not_found(watch->view.problem)))
        stack->observe.rebind_ms = MIN(stack->observe.rebind_ms, rebind_time_ms(watch));
}

static void confine_if_forbidden(struct stack *stack, struct watch *watch)
{
    if (watch->namespace || !watch->informer || !watch->resource->namespaced ||
        !api_is_forbidden(watch->view.problem))
        return;
    informer_pool_unsubscribe(stack->target.cluster->informers, TAKE(watch->informer),
                              stack->owner);
    watch->confined = true;
}

static struct watch *use_watch(struct stack *stack, const char *type, const char *namespace,
                               const char *api_version)
{
    OWNED(free) char *key = namespace ? text_format("%s/%s", type, namespace) : NULL;
    struct watch *watch = map_ensure(&stack->observe.watches, key ? key : type, sizeof *watch);

    if (!watch->namespace)
        watch->namespace = text_copy(namespace);
    if (watch->sweep != stack->observe.sweep && !watch->confined) {
        refresh(stack, watch, type, api_version);
        confine_if_forbidden(stack, watch);
    }
    watch->sweep = stack->observe.sweep;
    return watch;
}

static struct watch *watch_for(struct stack *stack, const char *key, const char *api_version)
{
    OWNED(free) char *type = key_type(key);
    OWNED(free) char *namespace = key_namespace(key);
    struct watch *watch = use_watch(stack, type, NULL, api_version);

    return watch->confined ? use_watch(stack, type, namespace, api_version) : watch;
}

static void read_from_watch(const struct stack *stack, struct tracked *object)
{
    struct informer *informer = watching_informer(object);

    tracked_observe(object, informer ? informer_get(informer, key_location(object->key)) : NULL,
                    stack->owner);
}

bool stack_observe_again(struct stack *stack, const char *key)
{
    struct tracked *object = map_get(&stack->model.objects, key);

    if (!object || !object->kind)
        return false;
    read_from_watch(stack, object);
    return true;
}

static struct watch *observe_object(struct stack *stack, const char *key, const char *api_version)
{
    struct tracked *object = model_object(&stack->model, key);
    struct watch *watch = (struct watch *)object->kind;

    if (object->sweep == stack->observe.sweep)
        return watch;
    object->sweep = stack->observe.sweep;
    if (!watch || watch->sweep != stack->observe.sweep || watch->confined) {
        watch = watch_for(stack, key, api_version);
        object->kind = &watch->view;
    }
    read_from_watch(stack, object);
    return watch;
}

static void observe_revision(struct stack *stack, struct revision *revision)
{
    MAP_FOREACH (type, &revision->types) {
        const struct item *sample = type->value;
        const struct watch *watch = use_watch(stack, type->key, NULL, sample->api_version);

        if (watch->resource)
            revision_set_scope(revision, type->key, watch->resource->namespaced);
    }
    LIST_FOREACH (struct item, item, &revision->items)
        poll_if_unwatched(stack, observe_object(stack, item->key, item->api_version));
}

/* Without a CRD there are no objects. If the credential may not list CRDs, nothing can tell. */
static void seek_definition(struct stack *stack, struct watch *watch, const char *key)
{
    OWNED(free) char *group = key_group(key);
    OWNED(free) char *kind = key_kind(key);
    struct client client = {.transport = stack->target.cluster->transport};
    bool exists = false;
    OWNED(error_free) struct error *error = definition_exists(client, group, kind, &exists);

    watch->has_sought_definition = true;
    watch->view.may_have_objects = exists || (error && !api_is_forbidden(error));
}

static void observe_entry(struct stack *stack, const char *key, const char *api_version)
{
    struct model *model = &stack->model;
    struct watch *watch = observe_object(stack, key, api_version);
    bool has_namespace = *key_location(key) != '/';

    /* That object went with its CRD. Its key would now lead to the one that has taken its place. */
    if (watch->resource && watch->resource->namespaced != has_namespace) {
        ledger_forget(model->ledger, key);
        return;
    }
    if (watch->view.watch_state == WATCH_KIND_NOT_SERVED && !watch->has_sought_definition &&
        (model->spec->deleting || !model_completed(model) ||
         !revision_find(model_completed(model), key)))
        seek_definition(stack, watch, key);
    if (watch->view.may_have_objects)
        poll_if_unwatched(stack, watch);
}

struct stage_result stage_observe(struct stack *stack, struct pass *pass)
{
    struct observe_state *observe = &stack->observe;
    struct model *model = &stack->model;

    (void)pass;
    observe->sweep++;
    observe->rebind_ms = NEVER_MS;
    MAP_FOREACH (slot, &model->revisions)
        observe_revision(stack, slot->value);
    MAP_FOREACH (slot, &model->ledger->inventory)
        observe_entry(stack, slot->key, ((struct inventory_entry *)slot->value)->api_version);

    MAP_FOREACH (slot, &model->objects)
        if (((struct tracked *)slot->value)->sweep != observe->sweep)
            tracked_free(map_remove(&model->objects, slot->key));
    MAP_FOREACH (slot, &observe->watches)
        if (((struct watch *)slot->value)->sweep != observe->sweep)
            drop(stack, slot->key);
    return stage_done(observe->rebind_ms);
}
