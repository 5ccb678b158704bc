#include "evenkeel/plan/history.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"

#include <string.h>

static const char *const state_names[] = {"Partial", "Completed", "RollingBack", "RolledBack"};

struct history_entry *history_newest(struct history *history)
{
    return history->count > 0 ? &history->entries[0] : NULL;
}

const struct history_entry *history_completed(const struct history *history)
{
    for (size_t i = 0; i < history->count; i++)
        if (history->entries[i].state == HISTORY_COMPLETED)
            return &history->entries[i];
    return NULL;
}

bool history_newest_is(const struct history *history, enum history_state state)
{
    return history->count > 0 && history->entries[0].state == state;
}

enum mode history_mode(const struct history *history)
{
    if (!history_completed(history))
        return MODE_INITIALIZING;
    if (history_newest_is(history, HISTORY_PARTIAL) ||
        history_newest_is(history, HISTORY_ROLLING_BACK))
        return MODE_UPDATING;
    return MODE_RECONCILING;
}

const char *mode_name(enum mode mode)
{
    static const char *const names[] = {"Initializing", "Updating", "Reconciling"};

    return names[mode];
}

static void remove_entry(struct history *history, size_t index)
{
    struct history_entry *entry = &history->entries[index];

    free(entry->version);
    free(entry->message);
    history->count--;
    memmove(entry, entry + 1, (history->count - index) * sizeof *entry);
}

static void add_entry(struct history *history, struct history_entry entry)
{
    const size_t last = HISTORY_LIMIT - 1;

    if (history->count == HISTORY_LIMIT)
        remove_entry(history,
                     history_completed(history) == &history->entries[last] ? last - 1 : last);
    memmove(&history->entries[1], &history->entries[0], history->count * sizeof entry);
    history->entries[0] = entry;
    history->count++;
}

void history_begin_attempt(struct history *history, const char *version, const char *digest,
                           int64_t wall_ms)
{
    struct history_entry *newest = history_newest(history);

    if (newest && newest->state != HISTORY_COMPLETED && text_equal(newest->digest.text, digest)) {
        newest->state = HISTORY_PARTIAL;
        newest->attempts++;
        newest->finished_ms = 0;
        return;
    }
    if (newest && newest->finished_ms == 0) {
        newest->finished_ms = wall_ms;
        if (!newest->message)
            newest->message = text_format("superseded by %s", version);
    }
    add_entry(history, (struct history_entry){
                           .version = text_copy(version),
                           .digest = digest_from_text(digest),
                           .state = HISTORY_PARTIAL,
                           .attempts = 1,
                           .started_ms = wall_ms,
                       });
}

cJSON *history_to_json(const struct history *history)
{
    cJSON *array = cJSON_CreateArray();

    for (size_t i = 0; i < history->count; i++) {
        const struct history_entry *entry = &history->entries[i];
        cJSON *record = json_append_object(array);

        json_set_string(record, "version", entry->version);
        json_set_string(record, "digest", entry->digest.text);
        json_set_string(record, "state", state_names[entry->state]);
        json_set_integer(record, "attempts", entry->attempts);
        json_set_string(record, "startedTime", timestamp_of(entry->started_ms).text);
        if (entry->finished_ms != 0)
            json_set_string(record, "finishedTime", timestamp_of(entry->finished_ms).text);
        json_set_string(record, "message", entry->message);
    }
    return array;
}

struct error *history_from_json(const cJSON *array, struct history *history)
{
    const cJSON *record = NULL;

    cJSON_ArrayForEach (record, array) {
        size_t state = 0;

        while (state < ARRAY_SIZE(state_names) &&
               !text_equal(state_names[state], json_string(record, "state")))
            state++;
        if (state == ARRAY_SIZE(state_names) || history->count == HISTORY_LIMIT)
            return error_new("its history is damaged");

        struct history_entry *entry = &history->entries[history->count++];
        *entry = (struct history_entry){
            .version = text_copy(text_or(json_string(record, "version"), "")),
            .digest = digest_from_text(json_string(record, "digest")),
            .state = (enum history_state)state,
            .attempts = json_integer(record, "attempts", 1),
            .message = text_copy(json_string(record, "message")),
        };
        timestamp_parse(json_string(record, "startedTime"), &entry->started_ms);
        timestamp_parse(json_string(record, "finishedTime"), &entry->finished_ms);
    }
    return NULL;
}

void history_done(struct history *history)
{
    while (history->count > 0)
        remove_entry(history, history->count - 1);
}
