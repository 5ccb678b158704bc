#include "world.h"

#include "../support.h"

#include "evenkeel/base/codec.h"

#include <inttypes.h>
#include <stdio.h>

struct world *current_world;

void world_init(struct world *world, uint64_t seed, bool tracing)
{
    *world = (struct world){.random = seed, .tracing = tracing, .committed = ledger_new()};
    current_world = world;
    cluster_init(&world->cluster);
}

void world_done(struct world *world)
{
    process_stop(world);
    cluster_done(&world->cluster);
    map_done(&world->backup.contents.records);
    map_done(&world->backup.arriving);
    list_free_all(&world->editions);
    ledger_free(world->committed);
    free(world->faults.planned.target);
    free(world->violation);
    current_world = NULL;
}

/* SplitMix64, so that a seed means the same with every C library. */
unsigned world_pick(struct world *world, unsigned count)
{
    uint64_t bits = world->random += 0x9e3779b97f4a7c15;

    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return (unsigned)((bits ^ (bits >> 31)) % count);
}

bool world_chance(struct world *world, unsigned percent)
{
    return world_pick(world, 100) < percent;
}

void world_trace(const struct world *world, const char *format, ...)
{
    va_list arguments;

    if (!world->tracing || world->violation)
        return;
    va_start(arguments, format);
    OWNED(free) char *line = text_vformat(format, arguments);
    va_end(arguments);
    fprintf(stderr, "%8" PRId64 " %s\n", world->cluster.now_ms - HOUR_MS, line);
}

struct edition *world_edition(const struct world *world, const char *digest)
{
    LIST_FOREACH (struct edition, edition, &world->editions)
        if (text_equal(edition->digest.text, digest))
            return edition;
    return NULL;
}

static void trace_ledger(const struct world *world, const struct buffer *bytes)
{
    OWNED(buffer_done) struct buffer lines = {0};

    assert_ok(gzip_decompress(bytes->data, bytes->length, MIB, &lines));
    world_trace(world, "ledger: %s", buffer_text(&lines));
}

void world_read_ledger(struct world *world)
{
    const char *encoded = json_string(cluster_get(&world->cluster, LEDGER_KEY), "data.ledger");
    OWNED(buffer_done) struct buffer bytes = {0};

    ledger_free(TAKE(world->committed));
    if (!encoded) {
        world->committed = ledger_new();
        return;
    }
    assert_ok(base64_decode(encoded, &bytes));
    assert_ok(ledger_decode(&bytes, &world->committed));
    if (world->tracing)
        trace_ledger(world, &bytes);
}

struct edition *world_completed(const struct world *world)
{
    const struct history_entry *entry = history_completed(&world->committed->history);

    return entry ? world_edition(world, entry->digest.text) : NULL;
}

const struct edition *world_goal(const struct world *world)
{
    return world->facts.pinned ? world->facts.pinned : world->facts.desired;
}

bool world_is_finalized(const struct world *world)
{
    return world->facts.settings.deleting && !cluster_get(&world->cluster, STACK_KEY);
}

int64_t world_generation(const struct world *world)
{
    return json_integer(cluster_get(&world->cluster, STACK_KEY), "metadata.generation", 0);
}

bool world_status_is_current(const struct world *world)
{
    const cJSON *stack = cluster_get(&world->cluster, STACK_KEY);

    return json_integer(stack, "status.observedGeneration", -1) == world_generation(world);
}

bool world_condition_is_true(const struct world *world, const char *type)
{
    const cJSON *stack = cluster_get(&world->cluster, STACK_KEY);
    const cJSON *condition = json_find(json_get(stack, "status.conditions"), "type", type);

    return world_status_is_current(world) && text_equal(json_string(condition, "status"), "True");
}
