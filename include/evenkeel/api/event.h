/* Something that has happened to a Stack, to be logged, counted and sent as an Event. */
#pragma once

#include "evenkeel/api/reason.h"
#include "evenkeel/base/list.h"
#include "evenkeel/base/memory.h"

#include <stdint.h>

struct event {
    enum reason reason;
    char *message;
    int64_t duration_ms; /* of a repair */
};

/* Adds one to a list of `struct event`, and lends it. */
PRINTF_LIKE(3, 4)
struct event *events_add(struct list *events, enum reason reason, const char *format, ...);
void events_clear(struct list *events);
DEFINE_OWNED_VALUE(events_clear)
