#include "evenkeel/runtime/schedule.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"

struct appointment {
    const char *key;
    int64_t due_ms;
    size_t position; /* in the heap */
};

static struct appointment *at(const struct schedule *schedule, size_t position)
{
    return schedule->heap.items[position];
}

static void place(struct schedule *schedule, struct appointment *appointment, size_t position)
{
    schedule->heap.items[position] = appointment;
    appointment->position = position;
}

static void sift_up(struct schedule *schedule, struct appointment *appointment, size_t position)
{
    while (position > 0 && at(schedule, (position - 1) / 2)->due_ms > appointment->due_ms) {
        place(schedule, at(schedule, (position - 1) / 2), position);
        position = (position - 1) / 2;
    }
    place(schedule, appointment, position);
}

static void sift_down(struct schedule *schedule, struct appointment *appointment, size_t position)
{
    size_t count = schedule->heap.count;

    for (size_t child; (child = 2 * position + 1) < count; position = child) {
        if (child + 1 < count && at(schedule, child + 1)->due_ms < at(schedule, child)->due_ms)
            child++;
        if (at(schedule, child)->due_ms >= appointment->due_ms)
            break;
        place(schedule, at(schedule, child), position);
    }
    place(schedule, appointment, position);
}

void schedule_add(struct schedule *schedule, const char *key, int64_t due_ms)
{
    struct map_slot *slot = map_slot(&schedule->by_key, key);
    struct appointment *appointment = slot->value;

    if (!appointment) {
        slot->value = appointment = xmalloc(sizeof *appointment);
        *appointment = (struct appointment){slot->key, due_ms, schedule->heap.count};
        list_add(&schedule->heap, appointment);
    }
    appointment->due_ms = MIN(appointment->due_ms, due_ms);
    sift_up(schedule, appointment, appointment->position);
}

int64_t schedule_next_ms(const struct schedule *schedule)
{
    return schedule->heap.count > 0 ? at(schedule, 0)->due_ms : NEVER_MS;
}

char *schedule_pop(struct schedule *schedule)
{
    char *key = text_copy(at(schedule, 0)->key);
    struct appointment *last = list_remove(&schedule->heap, schedule->heap.count - 1);

    if (schedule->heap.count > 0)
        sift_down(schedule, last, 0);
    free(map_remove(&schedule->by_key, key));
    return key;
}

void schedule_done(struct schedule *schedule)
{
    map_clear(&schedule->by_key, free);
    list_done(&schedule->heap);
}
