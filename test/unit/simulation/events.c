/* What the Stack's user and everyone else do, at random. */
#include "world.h"

#include "evenkeel/base/clock.h"

#define CONTENTS 4

static enum name any_name(struct world *world)
{
    return world_pick(world, NAME_COUNT);
}

/* Most things that others do matter only to an object that is there. */
static enum name existing_name(struct world *world)
{
    enum name start = any_name(world);

    for (unsigned i = 0; i < NAME_COUNT; i++)
        if (world->cluster.objects[(start + i) % NAME_COUNT].exists)
            return (start + i) % NAME_COUNT;
    return NAME_NONE;
}

static enum flaw any_flaw(struct world *world, enum name name)
{
    bool has_health = catalog[name].nature == NATURE_WORKLOAD || catalog[name].nature == NATURE_JOB;

    return 1 + world_pick(world, has_health ? FLAW_COUNT - 1 : FLAW_REFUSED_LATE);
}

static struct manifest any_manifest(struct world *world, enum name name, unsigned flaw_percent)
{
    struct manifest manifest = {.content = world_pick(world, CONTENTS)};
    enum nature nature = catalog[name].nature;

    if (world_chance(world, flaw_percent))
        manifest.flaw = any_flaw(world, name);
    if (world_chance(world, nature == NATURE_PROTECTED ? 50 : 15))
        manifest.prune =
            is_replaceable(name) || world_chance(world, 65) ? PRUNE_ALLOWED : PRUNE_FORBIDDEN;
    if (is_replaceable(name) && world_chance(world, 30))
        manifest.shape = 1;
    return manifest;
}

static void add_supports(struct payload *payload)
{
    FOR_EACH_NAME (name) {
        if (!payload->entries[name].present || catalog[name].support == NAME_NONE)
            continue;
        payload->entries[catalog[name].support].present = true;
        payload->entries[catalog[name].support].action = 0;
    }
}

static void remove_flaws(struct payload *payload)
{
    FOR_EACH_NAME (name)
        payload->entries[name].manifest.flaw = FLAW_NONE;
}

static void edit_entry(struct world *world, struct payload *payload)
{
    enum name name = any_name(world);
    struct payload_entry *entry = &payload->entries[name];

    if (entry->present && world_chance(world, 35)) {
        entry->present = false;
    } else if (entry->present && world_chance(world, 25)) {
        entry->action = world_pick(world, ACTION_COUNT);
    } else {
        entry->present = true;
        entry->manifest = any_manifest(world, name, 25);
    }
}

static void edit_payload(struct world *world)
{
    struct payload payload = world->desired->payload;

    if (world_chance(world, 60))
        remove_flaws(&payload);
    for (unsigned edits = 1 + world_pick(world, 4); edits > 0; edits--)
        edit_entry(world, &payload);
    if (world_chance(world, 70))
        add_supports(&payload);
    world_desire(world, &payload);
}

static void set_back(struct world *world)
{
    const struct edition *edition = world_completed(world);

    if (!edition || world_chance(world, 25))
        edition = world->editions.items[world_pick(world, (unsigned)world->editions.count)];
    world_desire(world, &edition->payload);
}

static void announce_settings(struct world *world)
{
    const struct settings *settings = &world->settings;

    world_trace(world,
                "user: suspend %d, rollback %d, adopt %d, policy %d, request %u, deleting %d",
                settings->suspend, settings->rollback, settings->adopt, settings->deletion_policy,
                settings->reconcile_request, settings->deleting);
    driver_note_edit(world);
}

static void edit_settings(struct world *world)
{
    struct settings *settings = &world->settings;

    settings->suspend = world_chance(world, 25);
    settings->rollback = world_chance(world, 75);
    settings->adopt = world_chance(world, 50) ? ADOPT_UNOWNED : world_pick(world, 3);
    settings->deletion_policy = world_pick(world, 3);
    settings->reconcile_request += world_chance(world, 25);
    announce_settings(world);
}

static void delete_stack(struct world *world)
{
    world->settings.deleting = true;
    announce_settings(world);
}

static void create_as_other(struct world *world)
{
    static const enum owner owners[] = {OWNER_NOBODY, OWNER_NOBODY, OWNER_OTHER_STACK, OWNER_HELM};
    enum name name = any_name(world);
    const struct inventory_entry *entry = ledger_find(world->committed, catalog[name].key);
    const struct edition *completed = world_completed(world);

    if (world->cluster.objects[name].exists || !cluster_supports(&world->cluster, name))
        return;

    struct object *object = cluster_create(&world->cluster, name, (struct manifest){0});
    object->owner = owners[world_pick(world, ARRAY_SIZE(owners))];
    object->labelled = object->owner == OWNER_OTHER_STACK;
    object->borrowed =
        (!entry || entry->fresh) && !(completed && completed->payload.entries[name].present);
    world_trace(world, "other: creates %s with owner %d", catalog[name].key, object->owner);
}

static void drift(struct world *world, enum name name)
{
    struct manifest manifest = world->cluster.objects[name].manifest;

    manifest.content = CONTENTS;
    if (catalog[name].nature != NATURE_JOB)
        cluster_change(&world->cluster, name, manifest);
}

static void delete_object(struct world *world, enum name name)
{
    cluster_delete(&world->cluster, name);
}

static void toggle_hold(struct world *world, enum name name)
{
    world->cluster.objects[name].held ^= catalog[name].nature != NATURE_JOB;
}

static void remove_label(struct world *world, enum name name)
{
    world->cluster.objects[name].labelled = false;
}

static void remove_owner(struct world *world, enum name name)
{
    world->cluster.objects[name].owner = OWNER_NOBODY;
}

static void take_over(struct world *world, enum name name)
{
    world->cluster.objects[name].owner = OWNER_OTHER_STACK;
    world->cluster.objects[name].labelled = true;
}

static void toggle_finalizer(struct world *world, enum name name)
{
    struct object *object = &world->cluster.objects[name];

    object->has_finalizer = !object->has_finalizer;
    if (object->terminating)
        cluster_delete(&world->cluster, name);
}

static void meddle(struct world *world)
{
    static const struct {
        const char *words;
        void (*act)(struct world *world, enum name name);
    } deeds[] = {
        {"changes", drift},
        {"changes", drift},
        {"deletes", delete_object},
        {"deletes", delete_object},
        {"toggles the hold of", toggle_hold},
        {"toggles the hold of", toggle_hold},
        {"removes the label of", remove_label},
        {"removes the owner of", remove_owner},
        {"takes over", take_over},
        {"toggles the finalizer of", toggle_finalizer},
    };
    enum name name = existing_name(world);
    unsigned deed = world_pick(world, ARRAY_SIZE(deeds));

    if (name == NAME_NONE)
        return;
    world_trace(world, "other: %s %s", deeds[deed].words, catalog[name].key);
    deeds[deed].act(world, name);
    if (world->cluster.objects[name].exists)
        cluster_touch(&world->cluster, name);
}

static void change_weather(struct world *world)
{
    struct cluster *cluster = &world->cluster;

    FOR_EACH_NAME (name) {
        cluster->refuses[name] = world_chance(world, 5);
        cluster_set_sick(cluster, name, world_chance(world, 10));
        if (cluster->refuses[name] || cluster->sickens[name])
            world_trace(world, "cluster: %s: refused %d, sick %d", catalog[name].key,
                        cluster->refuses[name], cluster->sickens[name]);
    }
}

static void silence_watches(struct world *world)
{
    unsigned silence_ms = world_pick(world, 15 * SECOND_MS);

    world_trace(world, "cluster: some watches fall silent for %u ms", silence_ms);
    FOR_EACH_NAME (name)
        if (world_chance(world, 60))
            world->process.watched[name].silent_until_ms = world->cluster.now_ms + silence_ms;
}

void events_begin(struct world *world)
{
    static const unsigned fault_percents[] = {0, 3, 10, 25};
    struct payload payload = {.chained = world_chance(world, 50)};

    world->fault_percent = fault_percents[world_pick(world, ARRAY_SIZE(fault_percents))];
    driver_restart(world);
    edit_settings(world);
    for (unsigned others = world_pick(world, 3); others > 0; others--)
        create_as_other(world);
    FOR_EACH_NAME (name) {
        payload.entries[name].present = world_chance(world, 35);
        payload.entries[name].action = world_pick(world, ACTION_COUNT);
        payload.entries[name].manifest = any_manifest(world, name, 2);
    }
    add_supports(&payload);
    world_desire(world, &payload);
}

void events_add_one(struct world *world)
{
    static const struct {
        unsigned percent;
        void (*happen)(struct world *world);
    } events[] = {
        {32, edit_payload},  {9, set_back},        {9, edit_settings},
        {2, delete_stack},   {7, create_as_other}, {22, meddle},
        {5, change_weather}, {7, silence_watches}, {7, driver_restart},
    };
    unsigned roll = world_pick(world, 100);
    size_t chosen = 0;

    for (; roll >= events[chosen].percent; chosen++)
        roll -= events[chosen].percent;
    events[chosen].happen(world);
}

static void clear_the_way(struct world *world, enum name name)
{
    struct object *object = &world->cluster.objects[name];

    if (!object->exists)
        return;
    if (object->owner != OWNER_US)
        object->owner = OWNER_NOBODY;
    if (object->manifest.flaw != FLAW_NONE)
        object->held = false; /* a hold would keep it unhealthy for ever */
    cluster_touch(&world->cluster, name);
    if (object->has_finalizer)
        toggle_finalizer(world, name);
}

void events_calm_down(struct world *world)
{
    world_trace(world, "the faults stop");
    world->fault_percent = 0;
    FOR_EACH_NAME (name) {
        world->cluster.refuses[name] = false;
        world->process.watched[name].silent_until_ms = 0;
        cluster_set_sick(&world->cluster, name, false);
        clear_the_way(world, name);
    }
    world->settings.suspend = false;
    if (world->settings.adopt == ADOPT_NEVER)
        world->settings.adopt = ADOPT_UNOWNED;
    announce_settings(world);
}

void events_correct_payload(struct world *world)
{
    struct payload payload = world->desired->payload;

    remove_flaws(&payload);
    add_supports(&payload);
    world_desire(world, &payload);
}

void events_break_payload(struct world *world)
{
    struct payload payload = world->desired->payload;

    for (unsigned edits = 6; edits > 0; edits--)
        edit_entry(world, &payload);
    remove_flaws(&payload);
    add_supports(&payload);
    payload.entries[NAME_SEED] = (struct payload_entry){
        .present = true,
        .action = ACTION_COUNT - 1,
        .manifest = {.flaw = FLAW_CRASHES},
    };
    world_desire(world, &payload);
}
