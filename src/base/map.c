#include "evenkeel/base/map.h"

#include <string.h>

static struct map_slot *find(const struct map *map, const char *key)
{
    struct map_slot *slot = NULL;

    HASH_FIND_STR(map->slots, key, slot);
    return slot;
}

void *map_get(const struct map *map, const char *key)
{
    struct map_slot *slot = find(map, key);

    return slot ? slot->value : NULL;
}

bool map_has(const struct map *map, const char *key)
{
    return find(map, key) != NULL;
}

size_t map_count(const struct map *map)
{
    return HASH_COUNT(map->slots);
}

struct map_slot *map_slot(struct map *map, const char *key)
{
    struct map_slot *slot = find(map, key);

    if (slot)
        return slot;

    size_t length = strlen(key);
    slot = xcalloc(1, sizeof *slot + length + 1);
    memcpy(slot->key, key, length + 1);
    HASH_ADD_KEYPTR(hh, map->slots, slot->key, length, slot);
    return slot;
}

void *map_ensure(struct map *map, const char *key, size_t size)
{
    struct map_slot *slot = map_slot(map, key);

    if (!slot->value)
        slot->value = xcalloc(1, size);
    return slot->value;
}

void *map_put(struct map *map, const char *key, void *value)
{
    struct map_slot *slot = map_slot(map, key);
    void *previous = slot->value;

    slot->value = value;
    return previous;
}

void *map_remove(struct map *map, const char *key)
{
    struct map_slot *slot = find(map, key);

    if (!slot)
        return NULL;

    void *value = slot->value;
    HASH_DEL(map->slots, slot);
    free(slot);
    return value;
}

void map_done(struct map *map)
{
    struct map_slot *slot = map->slots;

    HASH_CLEAR(hh, map->slots);
    while (slot) {
        struct map_slot *next = slot->hh.next;
        free(slot);
        slot = next;
    }
}

void map_clear(struct map *map, void (*destroy)(void *))
{
    MAP_FOREACH (slot, map)
        destroy(slot->value);
    map_done(map);
}
