/* Ties a Stack's kinds to the shared watches, and reads its objects' states from them. */
#include "evenkeel/controller/stack/stack.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/marks.h"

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

static void unbind(struct stack *stack, struct watch *watch)
{
    informer_pool_unsubscribe(stack->cluster->informers, TAKE(watch->informer), stack->owner);
    text_replace(&watch->view.definition_key, NULL);
    watch->resource = NULL;
}

static void drop(struct stack *stack, const char *type)
{
    struct watch *watch = map_remove(&stack->watches, type);

    unbind(stack, watch);
    error_free(watch->view.problem);
    free(watch->namespace);
    free(watch);
}

void stack_stop_observing(struct stack *stack)
{
    map_clear(&stack->model.objects, tracked_free);
    MAP_FOREACH (slot, &stack->watches)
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

    error_replace(&view->problem, discovery_find_any_version(stack_discovery(stack), api_version,
                                                             kind, &watch->resource));
    if (view->problem) {
        view->watch_state =
            api_is_not_found(view->problem) ? WATCH_KIND_NOT_SERVED : WATCH_DISCOVERY_FAILED;
        return;
    }

    OWNED(free) char *definition = text_format("%s.%s", watch->resource->plural, group);
    view->definition_key =
        key_for(resource_definitions.api_version, resource_definitions.kind, NULL, definition);
    watch->informer =
        informer_pool_subscribe(stack->cluster->informers, target_for(watch, type), stack->owner);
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

static void refresh(struct stack *stack, struct watch *watch, const char *type,
                    const char *api_version)
{
    const struct model *model = &stack->model;

    if (watch->informer && read_state(watch))
        return;
    if (watch->failed_ms < model->unblocked_ms)
        watch->failures = 0;
    if (rebind_time_ms(watch) <= model->now_ms) {
        if (watch->resource)
            discovery_forget(stack_discovery(stack), watch->resource->api_version);
        unbind(stack, watch);
        bind_watch(stack, watch, type, api_version);
        watch->failures++;
        watch->failed_ms = model->now_ms;
        if (watch->informer && read_state(watch))
            return;
    }
    stack->rebind_ms = MIN(stack->rebind_ms, rebind_time_ms(watch));
}

static void confine_if_forbidden(struct stack *stack, struct watch *watch)
{
    if (watch->namespace || !watch->informer || !watch->resource->namespaced ||
        !api_is_forbidden(watch->view.problem))
        return;
    informer_pool_unsubscribe(stack->cluster->informers, TAKE(watch->informer), stack->owner);
    watch->confined = true;
}

static struct watch *use_watch(struct stack *stack, const char *type, const char *namespace,
                               const char *api_version)
{
    OWNED(free) char *key = namespace ? text_format("%s/%s", type, namespace) : NULL;
    struct watch *watch = map_ensure(&stack->watches, key ? key : type, sizeof *watch);

    if (!watch->namespace)
        watch->namespace = text_copy(namespace);
    if (watch->sweep != stack->sweep && !watch->confined) {
        refresh(stack, watch, type, api_version);
        confine_if_forbidden(stack, watch);
    }
    watch->sweep = stack->sweep;
    return watch;
}

static const struct watch *watch_for(struct stack *stack, const char *key, const char *api_version)
{
    OWNED(free) char *type = key_type(key);
    OWNED(free) char *namespace = key_namespace(key);
    const struct watch *watch = use_watch(stack, type, NULL, api_version);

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

static void observe_object(struct stack *stack, const char *key, const char *api_version)
{
    struct tracked *object = model_object(&stack->model, key);
    const struct watch *watch = (const struct watch *)object->kind;

    if (object->sweep == stack->sweep)
        return;
    object->sweep = stack->sweep;
    if (!watch || watch->sweep != stack->sweep || watch->confined) {
        watch = watch_for(stack, key, api_version);
        object->kind = &watch->view;
    }
    read_from_watch(stack, object);
}

static void observe_revision(struct stack *stack, struct revision *revision)
{
    MAP_FOREACH (type, &revision->types) {
        const struct item *sample = type->value;
        const struct watch *watch = use_watch(stack, type->key, NULL, sample->api_version);

        if (watch->resource && !watch->resource->namespaced)
            revision_make_cluster_scoped(revision, type->key);
    }
    LIST_FOREACH (struct item, item, &revision->items)
        observe_object(stack, item->key, item->api_version);
}

void stack_observe(struct stack *stack)
{
    struct model *model = &stack->model;

    stack->sweep++;
    stack->rebind_ms = NEVER_MS;
    MAP_FOREACH (slot, &model->revisions)
        observe_revision(stack, slot->value);
    MAP_FOREACH (slot, &model->ledger->inventory)
        observe_object(stack, slot->key, ((struct inventory_entry *)slot->value)->api_version);

    MAP_FOREACH (slot, &model->objects)
        if (((struct tracked *)slot->value)->sweep != stack->sweep)
            tracked_free(map_remove(&model->objects, slot->key));
    MAP_FOREACH (slot, &stack->watches)
        if (((struct watch *)slot->value)->sweep != stack->sweep)
            drop(stack, slot->key);
}
