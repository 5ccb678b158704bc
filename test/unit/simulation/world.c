#include "world.h"

#include "../support.h"

#include "evenkeel/base/clock.h"

#include <inttypes.h>
#include <stdio.h>

void world_init(struct world *world, uint64_t seed, bool tracing)
{
    *world = (struct world){
        .random = seed,
        .tracing = tracing,
        .cluster = {.now_ms = HOUR_MS},
        .committed = ledger_new(),
    };
}

static void edition_free(void *pointer)
{
    struct edition *edition = pointer;

    buffer_done(&edition->encoded);
    free(edition);
}

void world_done(struct world *world)
{
    process_done(&world->process);
    list_clear(&world->editions, edition_free);
    cJSON_Delete(world->status);
    buffer_done(&world->stored_ledger);
    ledger_free(world->committed);
    free(world->violation);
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

    if (!world->tracing)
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

struct edition *world_completed(const struct world *world)
{
    const struct history_entry *entry = history_completed(&world->committed->history);

    return entry ? world_edition(world, entry->digest.text) : NULL;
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

void world_desire(struct world *world, const struct payload *payload)
{
    OWNED(revision_free) struct revision *revision = payload_build(payload);
    struct edition *edition = world_edition(world, revision->digest.text);

    if (!edition) {
        edition = xmalloc(sizeof *edition);
        *edition = (struct edition){.payload = *payload, .digest = revision->digest};
        revision_encode(revision, &edition->encoded);
        list_add(&world->editions, edition);
    }
    world->desired = edition;
    trace_payload(world, edition);
    driver_note_edit(world);
}
