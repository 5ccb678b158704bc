/* Writes what the user wants to the cluster: the Stack, and the ConfigMap that is its source. */
#include "world.h"

#include "../support.h"

#include <inttypes.h>

#define EDITION_LIMIT 64

/* Moves the second action's objects to a ConfigMap. That is named after the other actions, and so
 * is edited in place only if they stay the same. The operator can then never read a blend of two
 * editions, whenever the user acts. */
static void move_to_config_map(struct cluster *cluster, cJSON *actions)
{
    cJSON *source = json_member(cJSON_GetArrayItem(actions, 1), "source");
    OWNED(buffer_done) struct buffer manifests = {0};
    const cJSON *object = NULL;

    buffer_add_text(&manifests, "# The objects of the second action.\n");
    cJSON_ArrayForEach (object, json_member(source, "objects")) {
        OWNED(free) char *text = json_print(object);

        buffer_printf(&manifests, "---\n%s\n", text);
    }
    json_remove(source, "objects");

    OWNED(free) char *others = json_print(actions);
    OWNED(free) char *name = text_format("source-%016" PRIx64, hash_of_text(others));
    OWNED(free) char *key = text_format("/ConfigMap/" STACK_NAMESPACE "/%s", name);
    const cJSON *before = cluster_get(cluster, key);
    cJSON *config_map = before ? cJSON_Duplicate(before, true) : cJSON_CreateObject();

    json_set_string(json_ensure_object(config_map, "data"), "all.yaml", buffer_text(&manifests));
    cluster_put(cluster, &resource_config_maps, key, config_map);
    json_set_string(json_ensure_object(source, "configMap"), "name", name);
}

static cJSON *spec_of(struct world *world)
{
    static const char *const adoptions[] = {
        [ADOPT_UNOWNED] = "Unowned", [ADOPT_NEVER] = "Never", [ADOPT_ALWAYS] = "Always"};
    static const char *const policies[] = {[DELETION_DELETE] = "Delete",
                                           [DELETION_DELETE_ALL] = "DeleteAll",
                                           [DELETION_ORPHAN] = "Orphan"};
    const struct settings *settings = &world->facts.settings;
    cJSON *actions = payload_to_actions(&world->facts.desired->payload);
    cJSON *spec =
        json_of("{'allowEmpty': true, 'suspend': %s, 'adopt': '%s', 'deletionPolicy': '%s',"
                " 'onFailure': {'rollback': %s, 'maxAttempts': %u, 'retryDelay': '5s'}}",
                settings->suspend ? "true" : "false", adoptions[settings->adopt],
                policies[settings->deletion_policy], settings->rollback ? "true" : "false",
                settings->max_attempts);

    if (world->uses_config_map)
        move_to_config_map(&world->cluster, actions);
    json_set(spec, "actions", actions);
    if (world->facts.pinned)
        json_set_string(spec, "pinnedDigest", world->facts.pinned->digest.text);
    return spec;
}

static void write_stack(struct world *world)
{
    struct facts *facts = &world->facts;
    const cJSON *before = cluster_get(&world->cluster, STACK_KEY);

    if (!facts->desired || world_is_finalized(world))
        return;

    cJSON *stack = before ? cJSON_Duplicate(before, true) : cJSON_CreateObject();
    json_set(stack, "spec", spec_of(world));
    json_set(json_ensure_object(stack, "metadata"), "annotations",
             json_of("{'" ANNOTATION_RECONCILE "': '%u'}", facts->settings.reconcile_request));

    const cJSON *after = cluster_put(&world->cluster, &resource_stacks, STACK_KEY, stack);
    if (json_integer(before, "metadata.generation", 0) !=
        json_integer(after, "metadata.generation", 0))
        facts->desired_in_generation = 0;
    facts->desired_in_generation |= world_goal(world)->bit;
}

void user_apply_settings(struct world *world)
{
    const struct settings *settings = &world->facts.settings;

    world_trace(world, "user: suspend %d, rollback %d, adopt %d, policy %d, request %u",
                settings->suspend, settings->rollback, settings->adopt, settings->deletion_policy,
                settings->reconcile_request);
    write_stack(world);
}

void user_pin(struct world *world, const struct edition *edition)
{
    world_trace(world, "user: pins %.12s", edition ? digest_hex(&edition->digest) : "nothing");
    world->facts.pinned = edition;
    write_stack(world);
}

static void trace_payload(const struct world *world, const struct edition *edition)
{
    world_trace(world, "user: wants %.12s", digest_hex(&edition->digest));
    FOR_EACH_NAME (name) {
        const struct payload_entry *entry = &edition->payload.entries[name];

        if (entry->present)
            world_trace(world, "    %s: action %u, content %u, shape %u, flaw %d, prune %d",
                        catalog[name].key, entry->action, entry->manifest.content,
                        entry->manifest.shape, entry->manifest.flaw, entry->manifest.prune);
    }
}

void user_desire(struct world *world, const struct payload *payload)
{
    struct digest digest = payload_digest(payload);
    struct edition *edition = world_edition(world, digest.text);

    if (!edition) {
        assert_true(world->editions.count < EDITION_LIMIT);
        edition = xmalloc(sizeof *edition);
        *edition = (struct edition){*payload, digest, (uint64_t)1 << world->editions.count};
        list_add(&world->editions, edition);
    }
    world->facts.desired = edition;
    trace_payload(world, edition);
    write_stack(world);
}
