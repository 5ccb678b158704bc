#include "evenkeel/kube/events.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/hash.h"
#include "evenkeel/base/text.h"

#include <inttypes.h>

#define BURST 25
#define REFILL_MS (5 * MINUTE_MS)
#define SERIES_KEPT 32
#define MESSAGE_LIMIT 1024

struct series {
    int64_t first_ms;
    int64_t count;
};

/* A token bucket in one number: the time at which it will be full again. */
static bool spend_allowance(struct event_recorder *recorder, const char *reason)
{
    int64_t *full_at_ms = map_ensure(&recorder->allowances, reason, sizeof *full_at_ms);
    int64_t now_ms = clock_steady_ms();

    if (*full_at_ms - now_ms > (BURST - 1) * REFILL_MS)
        return false;
    *full_at_ms = MAX(*full_at_ms, now_ms) + REFILL_MS;
    return true;
}

static const struct series *count_up(struct event_recorder *recorder, const char *key)
{
    struct series *series = map_remove(&recorder->series, key);

    if (!series) {
        series = xcalloc(1, sizeof *series);
        series->first_ms = clock_wall_ms();
    }
    if (map_count(&recorder->series) == SERIES_KEPT)
        free(map_remove(&recorder->series, recorder->series.slots->key));
    map_put(&recorder->series, key, series);
    series->count++;
    return series;
}

static void describe_subject(cJSON *event, struct event_subject subject)
{
    cJSON *involved = json_ensure_object(event, "involvedObject");

    json_set_string(involved, "apiVersion", subject.resource->api_version);
    json_set_string(involved, "kind", subject.resource->kind);
    json_set_string(involved, "namespace", subject.namespace);
    json_set_string(involved, "name", subject.name);
    json_set_string(involved, "uid", subject.uid);
}

void event_record(struct event_recorder *recorder, struct client client,
                  struct event_subject subject, enum event_type type, const char *reason,
                  const char *message)
{
    OWNED(free) char *line = text_one_line(message, MESSAGE_LIMIT);
    OWNED(free) char *whole = text_format("%s %s", reason, line);
    OWNED(free) char *key = text_format("%08" PRIx64, hash_of_text(whole) >> 32);
    const struct series *series = count_up(recorder, key);

    if (!spend_allowance(recorder, reason))
        return;

    OWNED(free) char *name = text_format("%s.%" PRIx64 "%s", subject.name, series->first_ms, key);
    OWNED(free) char *path = resource_path(&resource_events, subject.namespace, name);
    OWNED(cJSON_Delete) cJSON *event = cJSON_CreateObject();

    json_set_string(event, "apiVersion", resource_events.api_version);
    json_set_string(event, "kind", resource_events.kind);
    json_set_string(json_ensure_object(event, "metadata"), "name", name);
    describe_subject(event, subject);
    json_set_string(event, "type", type == EVENT_WARNING ? "Warning" : "Normal");
    json_set_string(event, "reason", reason);
    json_set_string(event, "message", line);
    json_set_string(json_ensure_object(event, "source"), "component", FIELD_MANAGER);
    json_set_string(event, "firstTimestamp", timestamp_of(series->first_ms).text);
    json_set_string(event, "lastTimestamp", timestamp_of(clock_wall_ms()).text);
    json_set_integer(event, "count", series->count);

    /* An apply, because it creates and counts up alike, also after the Event has expired. */
    client_send(client, request_new_apply(path, event, DETAIL_METADATA));
}

void event_recorder_done(struct event_recorder *recorder)
{
    map_clear(&recorder->allowances, free);
    map_clear(&recorder->series, free);
}
