/* A hash map from strings to pointers that remembers the order of insertion. It copies its keys.
 * A zeroed one is empty and ready for use. Not thread-safe. */
#pragma once

#include "evenkeel/base/memory.h"

#include <stdbool.h>
#include <uthash.h>

/* Most maps here hold a few keys, and there are dozens for each Stack. */
#undef HASH_INITIAL_NUM_BUCKETS
#undef HASH_INITIAL_NUM_BUCKETS_LOG2
#define HASH_INITIAL_NUM_BUCKETS 4U
#define HASH_INITIAL_NUM_BUCKETS_LOG2 2U

struct map_slot {
    UT_hash_handle hh;
    void *value;
    char key[];
};

struct map {
    struct map_slot *slots;
};

void *map_get(const struct map *map, const char *key);
bool map_has(const struct map *map, const char *key);
size_t map_count(const struct map *map);

/* Adds the key, with a NULL value, unless it is there. The slot is valid until it is removed. */
struct map_slot *map_slot(struct map *map, const char *key);

/* The value of a key, which is made as a zeroed block of that size if there is none. */
void *map_ensure(struct map *map, const char *key, size_t size);

/* Both return the value that the key had, or NULL. */
void *map_put(struct map *map, const char *key, void *value);
void *map_remove(struct map *map, const char *key);

/* The first leaves the values to their owner; the second destroys them. Both leave it empty. */
void map_done(struct map *map);
void map_clear(struct map *map, void (*destroy)(void *));
DEFINE_OWNED_VALUE(map_done)

/* The body may remove the current slot. */
#define MAP_FOREACH(slot, map)                                                                     \
    for (struct map_slot *slot = (map)->slots, *slot##_next = NULL;                                \
         slot && (slot##_next = slot->hh.next, true); slot = slot##_next)
