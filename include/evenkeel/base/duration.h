/* Durations and timestamps, in milliseconds throughout. Nothing here reads a clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SECOND_MS ((int64_t)1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define NEVER_MS INT64_MAX

struct timestamp {
    char text[32];
};

/* RFC 3339 in UTC and whole seconds, as Kubernetes writes it. */
struct timestamp timestamp_of(int64_t wall_ms);
bool timestamp_parse(const char *text, int64_t *wall_ms);

/* Durations as Go writes them: "90s", "1h30m", "1.5h", "250ms". */
bool duration_parse(const char *text, int64_t *duration_ms);
struct timestamp duration_text(int64_t duration_ms);

/* `first_ms`, doubled `doublings` times, and at most `limit_ms`. */
int64_t backoff_ms(int64_t first_ms, unsigned doublings, int64_t limit_ms);
