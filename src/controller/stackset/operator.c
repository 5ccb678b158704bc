#include "evenkeel/controller/stackset/operator.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/map.h"
#include "evenkeel/base/text.h"
#include "evenkeel/controller/stackset/member.h"
#include "evenkeel/kube/informer.h"
#include "evenkeel/kube/resource.h"
#include "evenkeel/kube/watcher.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/runtime/controller.h"
#include "evenkeel/runtime/workqueue.h"
#include "evenkeel/state/blobs.h"
#include "stackset.h"

#include <stdatomic.h>
#include <string.h>

#define PAGE 100

/* Members report in bursts, and one pass can take in a whole burst. */
#define GATHERING_MS 50
#define LISTING_RETRY_MS 100
#define LONGEST_RETRY_MS (15 * SECOND_MS)

struct stack_set_operator {
    struct transport *transport;
    struct workqueue *queue;
    struct controller *controller;
    struct informer *set_informer;

    /* The first pass starts these, so that they run only once there is a StackSet. */
    _Atomic bool has_started_watches;
    struct informer *_Atomic member_informer;
    struct watcher *secret_watcher;

    struct lock lock;
    struct map sets;
};

static void set_changed(void *context, const char *key, const void *before, const void *after,
                        bool gone)
{
    if (gone || trigger_fires(before, after))
        workqueue_add(((struct stack_set_operator *)context)->queue, key);
}

static void member_changed(void *context, const char *key, const void *before, const void *after,
                           bool gone)
{
    OWNED(cJSON_Delete) cJSON *summary = NULL;

    if (!gone && text_equal(before, after))
        return;
    error_free(json_parse(after, strlen(after), &summary));

    OWNED(free)
    char *set = text_format("%.*s/%s", (int)strcspn(key, "/"), key,
                            text_or(json_string(summary, "set"), "-"));
    workqueue_add_after(((struct stack_set_operator *)context)->queue, set, GATHERING_MS);
}

/* With no namespace, all of them. */
static void queue_sets(struct stack_set_operator *self, const char *namespace)
{
    struct map sets = {0};

    informer_collect(self->set_informer, namespace, &sets);
    MAP_FOREACH (slot, &sets)
        workqueue_add_after(self->queue, slot->key, GATHERING_MS);
    map_clear(&sets, shared_release);
}

static void secret_changed(void *self, const cJSON *secret, bool deleted)
{
    (void)deleted;
    if (!object_label(secret, LABEL_STATE_OF))
        queue_sets(self, json_string(secret, "metadata.namespace"));
}

static void secrets_listed(void *self, const char *resource_version)
{
    (void)resource_version;
    queue_sets(self, NULL);
}

static void start_watches(struct stack_set_operator *self)
{
    self->member_informer =
        informer_new(self->transport,
                     (struct watch_target){&resource_stacks, LABEL_STACK_SET, .page_size = PAGE},
                     (struct informer_handler){member_summarize, member_changed, .context = self});
    self->secret_watcher = watcher_new(
        self->transport, (struct watch_target){&resource_secrets, .metadata_only = true},
        (struct watch_handler){.event = secret_changed, .listed = secrets_listed, .context = self});
}

static void forget_set(void *set)
{
    stack_set_done(set);
    free(set);
}

static struct stack_set *find_set(struct stack_set_operator *self, const char *key)
{
    LOCK(&self->lock);

    return map_ensure(&self->sets, key, sizeof(struct stack_set));
}

static struct stack_set *detach_set(struct stack_set_operator *self, const char *key)
{
    LOCK(&self->lock);

    return map_remove(&self->sets, key);
}

static struct error *reconcile(void *context, const char *key, int64_t *come_back_ms)
{
    struct stack_set_operator *self = context;
    struct error *error = NULL;
    bool gone = false;

    if (!atomic_exchange(&self->has_started_watches, true))
        start_watches(self);
    if (!self->member_informer ||
        informer_state(self->member_informer, &error) != INFORMER_SYNCED) {
        *come_back_ms = clock_steady_ms() + (error ? LONGEST_RETRY_MS : LISTING_RETRY_MS);
        return error;
    }

    struct stack_set *set = find_set(self, key);
    set->client.transport = self->transport;
    set->members = self->member_informer;
    error = stack_set_reconcile(set, key, come_back_ms, &gone);
    if (error)
        *come_back_ms = clock_steady_ms() + LONGEST_RETRY_MS;
    if (gone)
        forget_set(detach_set(self, key));
    return error;
}

struct stack_set_operator *stack_set_operator_start(struct transport *transport)
{
    struct stack_set_operator *self = xcalloc(1, sizeof *self);

    lock_init(&self->lock, LOCK_STACK_SETS);
    self->transport = transport;
    self->queue = workqueue_new("stackset", clock_steady_ms);
    self->set_informer = informer_new(
        transport, (struct watch_target){&resource_stack_sets, NULL, true, .page_size = PAGE},
        (struct informer_handler){trigger_new, set_changed, .context = self,
                                  .forgets_at_restore = true});
    self->controller = controller_start(self->queue, 1, reconcile, self);
    return self;
}

void stack_set_operator_stop(struct stack_set_operator *self)
{
    controller_stop(self->controller);
    watcher_free(self->secret_watcher);
    informer_free(self->member_informer);
    informer_free(self->set_informer);
    map_clear(&self->sets, forget_set);
    workqueue_free(self->queue);
    lock_done(&self->lock);
    free(self);
}
