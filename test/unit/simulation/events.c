/* What the Stack's user and everyone else do, at random. */
#include "world.h"

#include "../support.h"

#include "evenkeel/payload/marks.h"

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
        if (world->cluster.stored.objects[(start + i) % NAME_COUNT].exists)
            return (start + i) % NAME_COUNT;
    return NAME_NONE;
}

static enum flaw any_flaw(struct world *world, enum name name)
{
    return 1 + world_pick(world, has_pods(name) ? FLAW_COUNT - 1 : FLAW_REFUSED_LATE);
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
    struct payload payload = world->facts.desired->payload;

    if (world_chance(world, 60))
        remove_flaws(&payload);
    for (unsigned edits = 1 + world_pick(world, 4); edits > 0; edits--)
        edit_entry(world, &payload);
    if (world_chance(world, 70))
        add_supports(&payload);
    user_desire(world, &payload);
}

static void set_back(struct world *world)
{
    const struct edition *edition = world_completed(world);

    if (!edition || world_chance(world, 25))
        edition = world->editions.items[world_pick(world, (unsigned)world->editions.count)];
    user_desire(world, &edition->payload);
}

static void toggle_pin(struct world *world)
{
    const struct edition *edition =
        world->editions.items[world_pick(world, (unsigned)world->editions.count)];

    user_pin(world, world->facts.pinned ? NULL : edition);
}

static void edit_settings(struct world *world)
{
    struct settings *settings = &world->facts.settings;

    settings->suspend = world_chance(world, 25);
    settings->rollback = world_chance(world, 75);
    settings->adopt = world_chance(world, 50) ? ADOPT_UNOWNED : world_pick(world, 3);
    settings->deletion_policy = world_pick(world, 3);
    settings->reconcile_request += world_chance(world, 25);
    user_apply_settings(world);
}

void events_delete_stack(struct world *world)
{
    world_trace(world, "user: deletes the Stack");
    world->facts.settings.deleting = true;
    cluster_delete(&world->cluster, STACK_KEY);
}

static struct object *object_of(struct world *world, enum name name)
{
    return &world->cluster.stored.objects[name];
}

/* Takes over `patch`. */
static void patch_object(struct world *world, enum name name, cJSON *patch)
{
    cluster_patch(&world->cluster, name, patch);
    FOR_EACH_NAME (each)
        if (each == name || (catalog[each].support == name && !object_of(world, name)->exists))
            world->facts.disturbed[each] = true;
    if (object_of(world, name)->exists && object_of(world, name)->owner != OWNER_US)
        world->facts.may_be_adopted[name] = true;
}

/* `value` is JSON, and null removes the annotation. */
static void annotate(struct world *world, enum name name, const char *annotation, const char *value)
{
    patch_object(world, name,
                 json_of("{'metadata': {'annotations': {'%s': %s}}}", annotation, value));
}

static void take_over(struct world *world, enum name name)
{
    patch_object(world, name,
                 json_of("{'metadata': {'labels': {'" LABEL_STACK "': 'app'},"
                         " 'annotations': {'" ANNOTATION_OWNER "': 'other/app'}}}"));
}

static void create_named(struct world *world, enum name name)
{
    static const enum owner owners[] = {OWNER_NOBODY, OWNER_NOBODY, OWNER_OTHER_STACK, OWNER_HELM};
    enum owner owner = owners[world_pick(world, ARRAY_SIZE(owners))];
    const struct inventory_entry *entry = ledger_find(world->committed, catalog[name].key);

    if (object_of(world, name)->exists || !cluster_supports(&world->cluster, name))
        return;
    world_trace(world, "other: creates %s with owner %d", catalog[name].key, owner);
    patch_object(world, name, manifest_to_json(name, &(struct manifest){0}));
    if (owner == OWNER_OTHER_STACK)
        take_over(world, name);
    if (owner == OWNER_HELM)
        annotate(world, name, "meta.helm.sh/release-name", "'other'");
    object_of(world, name)->borrowed =
        (!entry || entry->fresh) && !wants(world_completed(world), name);
}

static void create_as_other(struct world *world)
{
    create_named(world, any_name(world));
}

static void drift(struct world *world, enum name name)
{
    if (catalog[name].nature != NATURE_JOB)
        patch_object(world, name, json_of("{'spec': {'content': %d}}", CONTENTS));
}

void events_delete_object(struct world *world, enum name name)
{
    cluster_delete(&world->cluster, catalog[name].key);
    FOR_EACH_NAME (each)
        world->facts.disturbed[each] |= each == name || catalog[each].support == name;
}

static void toggle_hold(struct world *world, enum name name)
{
    if (catalog[name].nature != NATURE_JOB)
        annotate(world, name, ANNOTATION_HOLD, object_of(world, name)->held ? "null" : "'true'");
}

static void protect(struct world *world, enum name name)
{
    annotate(world, name, ANNOTATION_PRUNE, "'false'");
}

static void remove_label(struct world *world, enum name name)
{
    patch_object(world, name, json_of("{'metadata': {'labels': {'" LABEL_STACK "': null}}}"));
}

static void remove_owner(struct world *world, enum name name)
{
    annotate(world, name, ANNOTATION_OWNER, "null");
    annotate(world, name, "meta.helm.sh/release-name", "null");
}

static void toggle_finalizer(struct world *world, enum name name)
{
    patch_object(world, name,
                 json_of("{'metadata': {'finalizers': %s}}",
                         object_of(world, name)->has_finalizer ? "null" : "['example.com/wait']"));
}

static void meddle_with(struct world *world, enum name name)
{
    static const struct {
        const char *words;
        void (*act)(struct world *world, enum name name);
    } deeds[] = {
        {"changes", drift},
        {"changes", drift},
        {"deletes", events_delete_object},
        {"deletes", events_delete_object},
        {"toggles the hold of", toggle_hold},
        {"toggles the hold of", toggle_hold},
        {"sets prune: false on", protect},
        {"sets prune: false on", protect},
        {"removes the label of", remove_label},
        {"removes the owner of", remove_owner},
        {"takes over", take_over},
        {"toggles the finalizer of", toggle_finalizer},
    };
    unsigned deed = world_pick(world, ARRAY_SIZE(deeds));

    world_trace(world, "other: %s %s", deeds[deed].words, catalog[name].key);
    deeds[deed].act(world, name);
}

static void meddle(struct world *world)
{
    enum name name = existing_name(world);

    if (name != NAME_NONE)
        meddle_with(world, name);
}

/* Asks for a change that only a replacement can make. */
static void reshape(struct world *world)
{
    struct payload payload = world->facts.desired->payload;
    enum name name = world_chance(world, 50) ? NAME_FLAGS : NAME_WORKER;

    remove_flaws(&payload);
    payload.entries[name].present = true;
    payload.entries[name].manifest.shape = !object_of(world, name)->manifest.shape;
    user_desire(world, &payload);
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
    watches_silence(world, 60, world_pick(world, 15 * SECOND_MS));
}

static void expire_watches(struct world *world)
{
    watches_expire(world, 60, 5 * SECOND_MS);
}

static void fail_a_stage(struct world *world)
{
    enum stage stage = world_pick(world, STAGE_COUNT);

    faults_make_last(world, stage, world_pick(world, 30 * SECOND_MS));
}

static void begin_outage(struct world *world)
{
    unsigned duration_ms = world_pick(world, 15 * SECOND_MS);

    world_trace(world, "cluster: answers nothing for %u ms", duration_ms);
    world->faults.outage_until_ms = world->cluster.now_ms + duration_ms;
    watches_silence(world, 100, duration_ms);
}

static void set_clock(struct world *world)
{
    bool is_corrected = world->clock_error_ms != 0 && world_chance(world, 50);

    world->clock_error_ms = is_corrected ? 0 : world_pick(world, 4 * HOUR_MS) - 2 * HOUR_MS;
    world_trace(world, "operator: its clock is %d s ahead",
                (int)(world->clock_error_ms / SECOND_MS));
}

static void change_storage(struct world *world)
{
    struct cluster *cluster = &world->cluster;

    cluster->secret_quota = world_chance(world, 70) ? 1 + world_pick(world, 5) : 0;
    cluster->strips_secret_labels = world_chance(world, 50);
    world_trace(world, "cluster: Secrets have a quota of %u, and lose their labels: %d",
                cluster->secret_quota, cluster->strips_secret_labels);
}

void events_begin(struct world *world)
{
    static const unsigned fault_percents[] = {0, 2, 6, 15};
    struct payload payload = {.chained = world_chance(world, 50)};

    world->faults.percent = fault_percents[world_pick(world, ARRAY_SIZE(fault_percents))];
    world->interjections = world_pick(world, 6);
    world->uses_config_map = world_chance(world, 50);
    process_restart(world);
    edit_settings(world);
    for (unsigned others = world_pick(world, 3); others > 0; others--)
        create_as_other(world);
    FOR_EACH_NAME (name) {
        payload.entries[name].present = world_chance(world, 35);
        payload.entries[name].action = world_pick(world, ACTION_COUNT);
        payload.entries[name].manifest = any_manifest(world, name, 2);
    }
    add_supports(&payload);
    user_desire(world, &payload);
}

static void add_event(struct world *world, bool is_in_pass)
{
    static const struct {
        unsigned percent;
        void (*happen)(struct world *world);
    } events[] = {
        {22, edit_payload},
        {4, reshape},
        {5, set_back},
        {3, toggle_pin},
        {7, edit_settings},
        {2, events_delete_stack},
        {4, create_as_other},
        {19, meddle},
        {4, change_weather},
        {3, change_storage},
        {5, silence_watches},
        {2, expire_watches},
        {5, fail_a_stage},
        {1, begin_outage},
        {3, set_clock},
        {2, backup_take},
        {4, backup_restore_snapshot},
        {5, process_restart},
    };
    unsigned roll = world_pick(world, 100);
    size_t chosen = 0;

    for (; roll >= events[chosen].percent; chosen++)
        roll -= events[chosen].percent;

    /* No pass outlasts a restore, which takes the server down. A restart in a pass is a crash. */
    if (is_in_pass && (events[chosen].happen == backup_restore_snapshot ||
                       events[chosen].happen == process_restart))
        return;
    world->passes = world->requests = (struct allowance){0};
    events[chosen].happen(world);
}

void events_add_one(struct world *world)
{
    if (!world->backup.facts.desired && world_chance(world, 50))
        backup_take(world);
    add_event(world, false);
}

void events_interject(struct world *world, enum name name)
{
    if (name == NAME_NONE || world_chance(world, 25))
        add_event(world, true);
    else if (object_of(world, name)->exists)
        meddle_with(world, name);
    else
        create_named(world, name);
}

static void clear_the_way(struct world *world, enum name name)
{
    const struct object *object = object_of(world, name);

    if (!object->exists)
        return;
    if (object->owner != OWNER_US)
        remove_owner(world, name);
    else if (object_annotation(cluster_get(&world->cluster, catalog[name].key),
                               "meta.helm.sh/release-name"))
        annotate(world, name, "meta.helm.sh/release-name", "null");
    if (object->held && object->manifest.flaw != FLAW_NONE)
        toggle_hold(world, name); /* a hold would keep it unhealthy for ever */
    if (object->protected_by_other && is_replaceable(name))
        annotate(world, name, ANNOTATION_PRUNE, "null");
    if (object->has_finalizer)
        toggle_finalizer(world, name);
}

void events_calm_down(struct world *world)
{
    struct settings *settings = &world->facts.settings;

    faults_stop(world);
    watches_silence(world, 100, 0);
    world->interjections = 0;
    world->clock_error_ms = 0;
    world->cluster.secret_quota = 0;
    world->facts.pinned = NULL;
    FOR_EACH_NAME (name) {
        world->cluster.refuses[name] = false;
        cluster_set_sick(&world->cluster, name, false);
        clear_the_way(world, name);
    }
    settings->suspend = false;
    if (settings->adopt == ADOPT_NEVER)
        settings->adopt = ADOPT_UNOWNED;
    user_apply_settings(world);
}

void events_correct_payload(struct world *world)
{
    struct payload payload = world->facts.desired->payload;

    remove_flaws(&payload);
    add_supports(&payload);
    user_desire(world, &payload);
}

static struct payload edited_without_flaws(struct world *world)
{
    struct payload payload = world->facts.desired->payload;

    for (unsigned edits = 6; edits > 0; edits--)
        edit_entry(world, &payload);
    remove_flaws(&payload);
    add_supports(&payload);
    return payload;
}

void events_update_payload(struct world *world)
{
    struct payload payload = edited_without_flaws(world);

    world->facts.settings.rollback = !world->facts.settings.rollback;
    user_desire(world, &payload);
}

void events_break_payload(struct world *world)
{
    struct payload payload = edited_without_flaws(world);

    payload.entries[NAME_SEED] = (struct payload_entry){
        .present = true,
        .action = ACTION_COUNT - 1,
        .manifest = {.flaw = FLAW_CRASHES},
    };
    user_desire(world, &payload);
}
