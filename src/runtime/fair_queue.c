#include "evenkeel/runtime/fair_queue.h"

#include "evenkeel/base/list.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/thread.h"

#include <assert.h>

/* A namespace starts nothing unless this many times its stalled items would still fit under the
 * limit. So each namespace that fills its part leaves most of the room to those after it. */
#define STALLED_HEADROOM 3

/* Both exist only while they have an item that waits, runs or is stalled. */
struct tenant {
    struct list waiting;
    size_t running;
};

struct namespace
{
    struct map tenants; /* in the order of their turns */
    size_t running;
    size_t stalled;
};

struct choice {
    struct map_slot *namespace;
    struct map_slot *tenant;
};

static void tenant_free(void *pointer)
{
    struct tenant *tenant = pointer;

    list_done(&tenant->waiting);
    free(tenant);
}

static void namespace_free(void *pointer)
{
    struct namespace *namespace = pointer;

    map_clear(&namespace->tenants, tenant_free);
    free(namespace);
}

static struct namespace *namespace_of(struct fair_queue *queue, const char *tenant)
{
    OWNED(free) char *name = tenant_namespace(tenant);

    return map_ensure(&queue->namespaces, name, sizeof(struct namespace));
}

static void drop_if_unused(struct fair_queue *queue, struct namespace *namespace, const char *name)
{
    const struct tenant *tenant = map_get(&namespace->tenants, name);
    OWNED(free) char *namespace_name = tenant_namespace(name);

    if (tenant && tenant->waiting.count == 0 && tenant->running == 0)
        tenant_free(map_remove(&namespace->tenants, name));
    if (map_count(&namespace->tenants) == 0 && namespace->stalled == 0)
        namespace_free(map_remove(&queue->namespaces, namespace_name));
}

void fair_queue_add(struct fair_queue *queue, const char *name, void *item)
{
    struct tenant *tenant = map_ensure(&namespace_of(queue, name)->tenants, name, sizeof *tenant);

    assert(item);
    list_add(&tenant->waiting, item);
}

void fair_queue_withdraw(struct fair_queue *queue, const char *name)
{
    struct namespace *namespace = namespace_of(queue, name);
    struct tenant *tenant = map_get(&namespace->tenants, name);

    assert(tenant && tenant->waiting.count > 0);
    list_remove(&tenant->waiting, 0);
    drop_if_unused(queue, namespace, name);
}

/* The first of the waiting tenants that hold the fewest slots, or NULL. */
static struct map_slot *choose_tenant(const struct namespace *namespace)
{
    struct map_slot *chosen = NULL;
    size_t fewest = SIZE_MAX;

    MAP_FOREACH (slot, &namespace->tenants) {
        const struct tenant *tenant = slot->value;

        if (tenant->waiting.count > 0 && tenant->running < fewest) {
            chosen = slot;
            fewest = tenant->running;
        }
        if (fewest == 0)
            break;
    }
    return chosen;
}

static bool may_start(const struct fair_queue *queue, const struct namespace *namespace,
                      const struct tenant *tenant)
{
    if (namespace->stalled > 0 &&
        namespace->stalled * STALLED_HEADROOM >= FAIR_QUEUE_STALLED_LIMIT - queue->stalled)
        return false;
    if (namespace->running == 0)
        return queue->running < queue->limits.for_idle_namespace;
    if (tenant->running == 0)
        return queue->running < queue->limits.for_idle_tenant;
    return queue->running < queue->limits.for_anyone;
}

static struct choice choose(const struct fair_queue *queue)
{
    struct choice choice = {0};
    size_t fewest = SIZE_MAX;

    if (queue->running >= queue->limits.for_idle_namespace)
        return choice;
    MAP_FOREACH (slot, &queue->namespaces) {
        const struct namespace *namespace = slot->value;
        struct map_slot *tenant = namespace->running < fewest ? choose_tenant(namespace) : NULL;

        if (tenant && may_start(queue, namespace, tenant->value)) {
            choice = (struct choice){slot, tenant};
            fewest = namespace->running;
        }
        if (fewest == 0)
            break;
    }
    return choice;
}

static void move_to_end(struct map *map, const struct map_slot *slot)
{
    OWNED(free) char *key = text_copy(slot->key);

    map_put(map, key, map_remove(map, key));
}

void *fair_queue_take(struct fair_queue *queue)
{
    struct choice choice = choose(queue);

    if (!choice.tenant)
        return NULL;

    struct namespace *namespace = choice.namespace->value;
    struct tenant *tenant = choice.tenant->value;

    queue->running++;
    namespace->running++;
    tenant->running++;
    move_to_end(&namespace->tenants, choice.tenant);
    move_to_end(&queue->namespaces, choice.namespace);
    return list_remove(&tenant->waiting, 0);
}

bool fair_queue_can_take(const struct fair_queue *queue)
{
    return choose(queue).tenant != NULL;
}

static void free_slot(struct fair_queue *queue, struct namespace *namespace, const char *name)
{
    struct tenant *tenant = map_get(&namespace->tenants, name);

    assert(tenant && tenant->running > 0);
    queue->running--;
    namespace->running--;
    tenant->running--;
}

bool fair_queue_stall(struct fair_queue *queue, const char *name)
{
    if (queue->stalled == FAIR_QUEUE_STALLED_LIMIT)
        return false;

    struct namespace *namespace = namespace_of(queue, name);
    free_slot(queue, namespace, name);
    queue->stalled++;
    namespace->stalled++;
    return true;
}

void fair_queue_finish(struct fair_queue *queue, const char *name, bool was_stalled)
{
    struct namespace *namespace = namespace_of(queue, name);

    if (was_stalled) {
        queue->stalled--;
        namespace->stalled--;
    } else {
        free_slot(queue, namespace, name);
    }
    drop_if_unused(queue, namespace, name);
}

void fair_queue_done(struct fair_queue *queue)
{
    map_clear(&queue->namespaces, namespace_free);
}
