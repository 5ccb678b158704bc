/* The revisions that a Stack has been through, and the mode that follows from them. */
#pragma once

#include "evenkeel/base/hash.h"
#include "evenkeel/base/json.h"

#define HISTORY_LIMIT 10

enum history_state {
    HISTORY_PARTIAL,
    HISTORY_COMPLETED,
    HISTORY_ROLLING_BACK,
    HISTORY_ROLLED_BACK,
};

enum mode {
    MODE_INITIALIZING,
    MODE_UPDATING,
    MODE_RECONCILING,
};

struct history_entry {
    char *version;
    struct digest digest;
    enum history_state state;
    int64_t attempts;
    int64_t started_ms; /* on the wall clock */
    int64_t finished_ms;
    char *message;
};

/* A zeroed one is empty. */
struct history {
    struct history_entry entries[HISTORY_LIMIT]; /* newest first */
    size_t count;
};

/* Each is NULL if there is none. */
struct history_entry *history_newest(struct history *history);
const struct history_entry *history_completed(const struct history *history);

bool history_newest_is(const struct history *history, enum history_state state);
enum mode history_mode(const struct history *history);
const char *mode_name(enum mode mode);

/* Counts up the newest entry if it is of this revision, and otherwise adds one. When the history
 * is full the oldest goes, unless it is the newest Completed one. */
void history_begin_attempt(struct history *history, const char *version, const char *digest,
                           int64_t wall_ms);

/* As in status.history. */
cJSON *history_to_json(const struct history *history);
MUST_USE struct error *history_from_json(const cJSON *array, struct history *history);

void history_done(struct history *history);
