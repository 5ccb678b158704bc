/* A growing array of pointers. A zeroed one is empty and ready for use. */
#pragma once

#include "evenkeel/base/memory.h"

struct list {
    void **items;
    size_t count;
    size_t capacity;
};

void list_add(struct list *list, void *item);
void list_insert(struct list *list, size_t index, void *item);
void *list_remove(struct list *list, size_t index);

/* `compare` gets the items themselves, not pointers to them. */
void list_sort(struct list *list, int (*compare)(const void *, const void *));

/* The first leaves the items to their owner; the second destroys them. Both leave it empty. */
void list_done(struct list *list);
void list_clear(struct list *list, void (*destroy)(void *));
DEFINE_OWNED_VALUE(list_done)

/* For a list of strings or plain blocks. */
void list_free_all(struct list *list);
DEFINE_OWNED_VALUE(list_free_all)

/* Declares `item` as a `type *` and runs the body for each. Items must not be NULL. */
#define LIST_FOREACH(type, item, list)                                                             \
    for (type **item##_at = (type **)(list)->items, *item;                                         \
         (item = list_item_at(list, (void *const *)item##_at)); item##_at++)

static inline void *list_item_at(const struct list *list, void *const *position)
{
    return position && position < list->items + list->count ? *position : NULL;
}
