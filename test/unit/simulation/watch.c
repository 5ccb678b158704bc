/* Stands in for kube/watcher.c: lists, and then replays the cluster's journal. A watch can fall
 * silent for a while, or expire and list again. */
#include "world.h"

#include "../support.h"

#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/watcher.h"

#include <inttypes.h>

#define LISTING_MS 30
#define RELISTING_MS 2000
#define FIRST_BACKOFF_MS 400
#define LONGEST_BACKOFF_MS (5 * SECOND_MS)

struct watcher {
    struct watch_target target;
    struct watch_handler handler;
    bool needs_list;
    size_t position;   /* in the journal */
    unsigned restores; /* of the cluster, when it listed */
    int64_t silent_until_ms;
    unsigned failures;
};

SIMULATED(watcher_new);
struct watcher *simulated_watcher_new(struct transport *transport UNUSED,
                                      struct watch_target target, struct watch_handler handler)
{
    struct watcher *watcher = xmalloc(sizeof *watcher);

    *watcher = (struct watcher){target, handler, .needs_list = true,
                                .silent_until_ms = current_world->cluster.now_ms + LISTING_MS};
    list_add(&current_world->process.watchers, watcher);
    return watcher;
}

SIMULATED(watcher_free);
void simulated_watcher_free(struct watcher *watcher)
{
    struct list *watchers = &current_world->process.watchers;

    for (size_t i = 0; i < watchers->count; i++)
        if (watchers->items[i] == watcher)
            list_remove(watchers, i);
    free(watcher);
}

/* The simulation itself decides when a restore is noticed by its versions. */
SIMULATED(watcher_note_version);
void simulated_watcher_note_version(struct watcher *watcher UNUSED, uint64_t version UNUSED)
{
}

static bool shows(const struct watcher *watcher, const struct record *record)
{
    const struct watch_target *target = &watcher->target;

    return record_matches(record, target->resource, target->namespace, target->selector);
}

static void send_event(const struct watcher *watcher, const cJSON *object, bool deleted)
{
    OWNED(cJSON_Delete) cJSON *view = api_view(object, watcher->target.metadata_only);

    watcher->handler.event(watcher->handler.context, view, deleted);
}

/* Takes over `error`. */
static void break_off(struct world *world, struct watcher *watcher, struct error *error)
{
    world_trace(world, "watch: %s: %s", watcher->target.resource->kind, error->message);
    watcher->needs_list = true;
    watcher->silent_until_ms =
        world->cluster.now_ms +
        backoff_ms(FIRST_BACKOFF_MS, watcher->failures++, LONGEST_BACKOFF_MS);
    if (watcher->handler.failed)
        watcher->handler.failed(watcher->handler.context, error);
    error_free(error);
}

static struct error *check_served(const struct world *world, const struct watcher *watcher)
{
    return cluster_serves(&world->cluster, watcher->target.resource)
               ? NULL
               : status_error(HTTP_NOT_FOUND, "the server could not find the requested resource");
}

static struct error *list_objects(struct world *world, struct watcher *watcher)
{
    const struct cluster *cluster = &world->cluster;
    const struct watch_handler *handler = &watcher->handler;
    const char *kind = watcher->target.resource->kind;
    OWNED(free) char *version = text_format("%" PRIu64, cluster->stored.last_version);
    enum stage stage = watcher->target.resource == &resource_stacks ? STAGE_READ : STAGE_OBSERVE;
    enum fault fault = faults_choose(world, stage, "LIST", kind);

    if (handler->listing)
        handler->listing(handler->context);
    world->process.crashed |= fault_is_crash(fault);
    if (fault != FAULT_NONE)
        return fault_error(fault);
    TRY(check_served(world, watcher));
    world_trace(world, "watch: %s: listed", kind);
    MAP_FOREACH (slot, &cluster->stored.records)
        if (watcher->target.page_size > 0 && shows(watcher, slot->value))
            send_event(watcher, ((const struct record *)slot->value)->json, false);
    if (handler->listed)
        handler->listed(handler->context, version);
    *watcher = (struct watcher){watcher->target, *handler, .position = cluster->journal.count,
                                .restores = cluster->restores};
    return NULL;
}

/* An object that stops matching is reported as deleted: as it was before, with the new version. */
static void send_departure(const struct watcher *watcher, const struct record *record)
{
    OWNED(cJSON_Delete) cJSON *last = cJSON_Duplicate(record->previous->json, true);

    json_set_string(json_member(last, "metadata"), "resourceVersion",
                    json_string(record->json, "metadata.resourceVersion"));
    send_event(watcher, last, true);
}

static struct error *send_changes(const struct world *world, struct watcher *watcher)
{
    const struct list *journal = &world->cluster.journal;

    /* It waits for versions that a restored server has yet to reach. */
    if (watcher->restores != world->cluster.restores)
        return NULL;
    while (watcher->position < journal->count) {
        const struct record *record = journal->items[watcher->position++];

        if (shows(watcher, record))
            send_event(watcher, record->json, false);
        else if (shows(watcher, record->previous))
            send_departure(watcher, record);
    }
    return check_served(world, watcher);
}

int64_t watches_deliver(struct world *world)
{
    int64_t now_ms = world->cluster.now_ms;
    int64_t next_ms = NEVER_MS;

    if (world->process.restores_handled != world->process.restores) {
        world->process.restores_handled = world->process.restores;
        watches_expire(world, 100, world_chance(world, 50) ? 1 : RELISTING_MS);
    }
    LIST_FOREACH (struct watcher, watcher, &world->process.watchers) {
        if (watcher->silent_until_ms <= now_ms) {
            struct error *error =
                watcher->needs_list ? list_objects(world, watcher) : send_changes(world, watcher);

            if (error)
                break_off(world, watcher, error);
        }
        if (watcher->silent_until_ms > now_ms)
            next_ms = MIN(next_ms, watcher->silent_until_ms);
    }
    return world->process.restores_handled != world->process.restores ? now_ms : next_ms;
}

bool watches_have_shown_stack(const struct world *world)
{
    LIST_FOREACH (struct watcher, watcher, &world->process.watchers)
        if (watcher->target.resource == &resource_stacks)
            return !watcher->needs_list && watcher->restores == world->cluster.restores &&
                   watcher->position == world->cluster.journal.count;
    return false;
}

void watches_silence(struct world *world, unsigned percent, int64_t duration_ms)
{
    LIST_FOREACH (struct watcher, watcher, &world->process.watchers) {
        if (!world_chance(world, percent))
            continue;
        watcher->silent_until_ms = world->cluster.now_ms + duration_ms;
        world_trace(world, "watch: %s: silent for %d ms", watcher->target.resource->kind,
                    (int)duration_ms);
    }
}

void watches_expire(struct world *world, unsigned percent, unsigned within_ms)
{
    LIST_FOREACH (struct watcher, watcher, &world->process.watchers) {
        if (!world_chance(world, percent))
            continue;
        break_off(world, watcher, status_error(HTTP_GONE, "too old resource version"));
        watcher->silent_until_ms = world->cluster.now_ms + world_pick(world, within_ms);
    }
}
