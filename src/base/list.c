#include "evenkeel/base/list.h"

#include <string.h>

void list_add(struct list *list, void *item)
{
    list_insert(list, list->count, item);
}

void list_insert(struct list *list, size_t index, void *item)
{
    if (list->count == list->capacity) {
        list->capacity = MAX(4, list->capacity * 2);
        list->items = xrealloc(list->items, list->capacity * sizeof(void *));
    }
    memmove(&list->items[index + 1], &list->items[index], (list->count - index) * sizeof(void *));
    list->items[index] = item;
    list->count++;
}

void *list_remove(struct list *list, size_t index)
{
    void *item = list->items[index];

    list->count--;
    memmove(&list->items[index], &list->items[index + 1], (list->count - index) * sizeof(void *));
    return item;
}

static int compare_slots(const void *a, const void *b, void *context)
{
    int (**compare)(const void *, const void *) = context;

    return (*compare)(*(void *const *)a, *(void *const *)b);
}

void list_sort(struct list *list, int (*compare)(const void *, const void *))
{
    if (list->count > 1)
        qsort_r(list->items, list->count, sizeof(void *), compare_slots, &compare);
}

void list_done(struct list *list)
{
    free(list->items);
    *list = (struct list){0};
}

void list_clear(struct list *list, void (*destroy)(void *))
{
    for (size_t i = 0; i < list->count; i++)
        destroy(list->items[i]);
    list_done(list);
}

void list_free_all(struct list *list)
{
    list_clear(list, free);
}
