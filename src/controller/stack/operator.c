#include "evenkeel/controller/stack/operator.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/runtime/controller.h"
#include "evenkeel/state/blobs.h"
#include "stack.h"

#define STACK_PAGE 100
#define EXEC_THREADS 64
#define OBJECT_CHECK_THREADS 16

struct stack_operator {
    struct services services;
    struct workqueue *queue;
    struct controller *controller;
    struct informer *stack_informer;
    struct watcher *config_map_watcher;
    struct watcher *secret_watcher;

    struct lock lock;
    struct map stacks;
};

static void stack_changed(void *context, const char *owner, const void *before, const void *after,
                          bool gone)
{
    struct stack_operator *self = context;

    if (!gone && !trigger_fires(before, after))
        return;
    inbox_post(self->services.inbox, owner, NEWS_STACK);
    workqueue_add(self->queue, owner); /* a new Stack has no inbox yet */
}

static void *summarize_object(const struct resource *resource, const cJSON *object)
{
    return observation_new(resource, object);
}

/* Anyone can write an owner annotation. But to list many Stacks takes seconds, and meanwhile it is
 * the pass that finds out whether there is one. */
static bool may_be_a_stack(const struct stack_operator *self, const char *owner)
{
    OWNED(error_free) struct error *failure = NULL;
    bool are_listed = informer_state(self->stack_informer, &failure) == INFORMER_SYNCED;
    OWNED(shared_release) void *trigger = informer_get(self->stack_informer, owner);

    return trigger || (!are_listed && marks_is_owner_name(owner));
}

static void object_changed(void *context, const char *location, const void *summary_before,
                           const void *summary_after, bool gone)
{
    struct inbox *inbox = ((struct stack_operator *)context)->services.inbox;
    const struct observation *before = summary_before;
    const struct observation *after = summary_after;

    if (before && !gone && !observation_differs(before, after))
        return;

    OWNED(free) char *group = api_version_group(after->resource->api_version);
    OWNED(free) char *key = text_format("%s/%s/%s", group, after->resource->kind, location);
    if (after->finished)
        inbox_post_job_ending(inbox, key, after);
    inbox_post_change(inbox, after->owner, key,
                      before && (gone || before->fingerprint != after->fingerprint) &&
                          may_be_a_stack(context, after->owner));
    if (before && !text_equal(before->owner, after->owner))
        inbox_post(inbox, before->owner, NEWS_OBJECTS);
}

static void wake_stack(void *context, const char *owner)
{
    inbox_post(((struct stack_operator *)context)->services.inbox, owner, NEWS_OBJECTS);
}

static void task_ended(void *context, const char *owner)
{
    inbox_post(((struct stack_operator *)context)->services.inbox, owner, NEWS_TASK);
}

static void source_changed(struct inbox *inbox, const struct resource *resource,
                           const cJSON *object)
{
    OWNED(free)
    char *key = key_new("", resource->kind, json_string(object, "metadata.namespace"),
                        text_or(json_string(object, "metadata.name"), ""));

    inbox_post_source_change(inbox, key);
}

static void config_map_changed(void *inbox, const cJSON *object, bool deleted)
{
    (void)deleted;
    source_changed(inbox, &resource_config_maps, object);
}

/* State is known by its name, since a webhook may have stripped its label. */
static void secret_changed(void *inbox, const cJSON *object, bool deleted)
{
    const char *namespace = json_string(object, "metadata.namespace");
    const char *name = text_or(json_string(object, "metadata.name"), "");
    OWNED(free) char *stack = state_secret_stack(name);

    source_changed(inbox, &resource_secrets, object);
    if (!namespace || !stack)
        return;

    OWNED(free) char *owner = text_format("%s/%s", namespace, stack);
    if (!deleted && text_ends_with(name, "." LEDGER_SUFFIX))
        inbox_post_ledger_version(
            inbox, owner, resource_version_number(json_string(object, "metadata.resourceVersion")));
    else
        inbox_post(inbox, owner, deleted ? NEWS_STATE_LOST : NEWS_STATE_WRITTEN);
}

/* These watches keep nothing to compare with, so after a gap anything may have changed. */
static void sources_listed(void *inbox, const char *resource_version)
{
    (void)resource_version;
    inbox_post_to_all(inbox, NEWS_SOURCE | NEWS_STATE_WRITTEN | NEWS_STATE_LOST);
}

static struct watcher *watch_sources(struct stack_operator *self, const struct resource *resource,
                                     void (*changed)(void *, const cJSON *, bool))
{
    struct watch_target target = {.resource = resource, .metadata_only = true};
    struct watch_handler handler = {
        .event = changed,
        .listed = sources_listed,
        .context = self->services.inbox,
    };

    return watcher_new(self->services.client.transport, target, handler);
}

static struct stack *find_stack(struct stack_operator *self, const char *owner)
{
    LOCK(&self->lock);
    struct map_slot *slot = map_slot(&self->stacks, owner);

    if (!slot->value)
        slot->value = stack_new(&self->services, owner);
    return slot->value;
}

static struct stack *detach_stack(struct stack_operator *self, const char *owner)
{
    LOCK(&self->lock);

    return map_remove(&self->stacks, owner);
}

static struct error *reconcile(void *context, const char *owner, int64_t *come_back_ms)
{
    struct stack_operator *self = context;
    enum pass_ending ending = PASS_GOES_ON;
    struct error *error = stack_reconcile(find_stack(self, owner), come_back_ms, &ending);

    if (ending != PASS_GOES_ON) {
        inbox_close(self->services.inbox, owner);
        stack_free(detach_stack(self, owner));
    }
    if (ending == PASS_STARTS_OVER)
        find_stack(self, owner)->decide.has_started_over = true;
    return error;
}

struct stack_operator *stack_operator_start(struct transport *transport, struct nats *nats,
                                            unsigned workers)
{
    struct stack_operator *self = xcalloc(1, sizeof *self);
    struct informer_handler objects = {summarize_object, object_changed, wake_stack,
                                       .context = self};
    struct informer_handler stacks = {trigger_new, stack_changed, wake_stack, self,
                                      .forgets_at_restore = true};

    lock_init(&self->lock, LOCK_STACKS);
    self->queue = workqueue_new("stack", clock_steady_ms);
    self->services = (struct services){
        .client = {.transport = transport},
        .clusters = clusters_new(transport, objects),
        .inbox = inbox_new(self->queue),
        .tasks = task_cache_new(nats, task_ended, self),
        .exec_checks = pool_new(EXEC_THREADS),
        .object_checks = pool_new(OBJECT_CHECK_THREADS),
    };
    self->config_map_watcher = watch_sources(self, &resource_config_maps, config_map_changed);
    self->secret_watcher = watch_sources(self, &resource_secrets, secret_changed);
    self->stack_informer = informer_new(
        transport, (struct watch_target){&resource_stacks, NULL, true, .page_size = STACK_PAGE},
        stacks);
    self->controller = controller_start(self->queue, workers, reconcile, self);
    return self;
}

bool stack_operator_is_ready(struct stack_operator *self)
{
    OWNED(error_free) struct error *failure = NULL;

    return informer_state(self->stack_informer, &failure) == INFORMER_SYNCED;
}

void stack_operator_stop(struct stack_operator *self)
{
    controller_stop(self->controller);
    transport_close_after(self->services.client.transport, 0); /* to cut the checks short */
    pool_free(self->services.exec_checks);
    pool_free(self->services.object_checks);
    watcher_free(self->config_map_watcher);
    watcher_free(self->secret_watcher);
    MAP_FOREACH (slot, &self->stacks)
        stack_free(slot->value);
    map_done(&self->stacks);
    informer_free(self->stack_informer); /* after the watches that look into it */
    task_cache_free(self->services.tasks);
    clusters_free(self->services.clusters);
    inbox_free(self->services.inbox);
    workqueue_free(self->queue);
    lock_done(&self->lock);
    free(self);
}
