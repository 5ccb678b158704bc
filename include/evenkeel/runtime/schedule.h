/* Keys ordered by when they are due: the work queue's delays. A zeroed one is empty and ready for
 * use. Not thread-safe. */
#pragma once

#include "evenkeel/base/list.h"
#include "evenkeel/base/map.h"

#include <stdint.h>

struct schedule {
    struct map by_key;
    struct list heap;
};

/* A key that is there already keeps the earlier of its two times. */
void schedule_add(struct schedule *schedule, const char *key, int64_t due_ms);

/* NEVER_MS when it is empty. */
int64_t schedule_next_ms(const struct schedule *schedule);

/* Hands over the key that is due first. There must be one. */
char *schedule_pop(struct schedule *schedule);

void schedule_done(struct schedule *schedule);
