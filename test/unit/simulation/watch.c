/* What the informers and observe.c do for a pass. A watch shows only what bears our label, and it
 * can fall silent for a while. */
#include "world.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

static void replace(struct observation **slot, struct observation *owned)
{
    shared_release(*slot);
    *slot = owned;
}

static void wake(struct world *world)
{
    world->process.due_ms = MIN(world->process.due_ms, world->cluster.now_ms);
}

static bool names_us(const struct observation *seen)
{
    return seen && text_equal(seen->owner, STACK_OWNER);
}

/* Takes over `after`, which is NULL for an object that is gone or has lost the label. */
static void update(struct world *world, struct watched *watched, struct observation *after)
{
    const struct observation *before = watched->cached;
    bool is_news = !before || !after || observation_differs(before, after);

    if (is_news && (names_us(before) || names_us(after)))
        wake(world);
    if (is_news && names_us(after) && after->finished)
        replace(&watched->job_ending, shared_retain(after));
    replace(&watched->cached, after);
}

void watch_offer(struct world *world, enum name name, struct observation *seen)
{
    struct watched *watched = &world->process.watched[name];

    watched->delivered_version = world->cluster.objects[name].version;
    update(world, watched, shared_retain(seen));
}

static enum watch_state watch_state_of(const struct world *world, enum name name)
{
    if (name == NAME_WIDGET && !cluster_supports(&world->cluster, name))
        return WATCH_KIND_NOT_SERVED;
    return world->cluster.now_ms < world->process.listed_ms ? WATCH_LISTING : WATCH_SYNCED;
}

static void update_view(struct world *world, enum name name)
{
    struct kind_view *view = &world->process.views[name];
    enum watch_state watch_state = watch_state_of(world, name);

    if (name == NAME_WIDGET && !view->problem)
        view->problem = error_of_kind(ERROR_NOT_FOUND, "the cluster has no such kind");
    if (name == NAME_WIDGET)
        view->definition_key =
            watch_state == WATCH_KIND_NOT_SERVED ? NULL : (char *)catalog[NAME_DEFINITION].key;
    if (watch_state == WATCH_KIND_NOT_SERVED)
        replace(&world->process.watched[name].cached, NULL);
    if (watch_state != view->watch_state)
        wake(world);
    view->watch_state = watch_state;
}

int64_t watch_deliver(struct world *world)
{
    const struct cluster *cluster = &world->cluster;
    int64_t next_ms = NEVER_MS;

    FOR_EACH_NAME (name) {
        const struct object *object = &cluster->objects[name];
        struct watched *watched = &world->process.watched[name];
        int64_t speaks_ms = MAX(watched->silent_until_ms, world->process.listed_ms);

        update_view(world, name);
        if (speaks_ms > cluster->now_ms) {
            next_ms = MIN(next_ms, speaks_ms);
        } else if (watched->delivered_version != object->version) {
            watched->delivered_version = object->version;
            update(world, watched, object->labelled ? cluster_observe(cluster, name) : NULL);
        }
    }
    return next_ms;
}

static bool is_of_use(const struct model *model, const char *key)
{
    MAP_FOREACH (slot, &model->revisions)
        if (revision_find(slot->value, key))
            return true;
    return ledger_find(model->ledger, key) != NULL;
}

static void observe_object(struct process *process, enum name name)
{
    struct watched *watched = &process->watched[name];
    struct tracked *object = model_object(&process->model, catalog[name].key);

    object->kind = &process->views[name];
    if (watched->job_ending)
        replace(&object->job.ending, TAKE(watched->job_ending));
    tracked_observe(object, watched->cached ? shared_retain(watched->cached) : NULL, STACK_OWNER);
}

void watch_observe(struct world *world)
{
    struct model *model = &world->process.model;

    FOR_EACH_NAME (name) {
        if (is_of_use(model, catalog[name].key))
            observe_object(&world->process, name);
        else
            tracked_free(map_remove(&model->objects, catalog[name].key));
    }
}
