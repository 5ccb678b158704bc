#include "evenkeel/api/event.h"

#include "evenkeel/base/text.h"

#include <stdlib.h>

struct event *events_add(struct list *events, enum reason reason, const char *format, ...)
{
    struct event *event = xmalloc(sizeof *event);
    va_list arguments;

    va_start(arguments, format);
    *event = (struct event){reason, .message = text_vformat(format, arguments)};
    va_end(arguments);
    list_add(events, event);
    return event;
}

void events_clear(struct list *events)
{
    LIST_FOREACH (struct event, event, events)
        free(event->message);
    list_free_all(events);
}
