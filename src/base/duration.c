#include "evenkeel/base/duration.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "evenkeel/base/memory.h"
#include "evenkeel/base/text.h"

/* Keeps sums of times and durations far from overflow. */
#define LONGEST_DURATION_MS (HOUR_MS * 24 * 365 * 100)

struct timestamp timestamp_of(int64_t wall_ms)
{
    struct timestamp stamp = {{0}};
    time_t seconds = wall_ms / SECOND_MS;
    struct tm parts;

    if (gmtime_r(&seconds, &parts))
        strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return stamp;
}

bool timestamp_parse(const char *text, int64_t *wall_ms)
{
    struct tm parts = {0};
    const char *rest = strptime(text_or(text, ""), "%Y-%m-%dT%H:%M:%S", &parts);

    if (!rest || !strptime(rest + strspn(rest, ".0123456789"), "%z", &parts))
        return false;

    long offset = parts.tm_gmtoff;
    *wall_ms = (timegm(&parts) - offset) * SECOND_MS;
    return true;
}

static const struct {
    const char *suffix;
    int64_t ms;
} units[] = {{"h", HOUR_MS}, {"ms", 1}, {"m", MINUTE_MS}, {"s", SECOND_MS}};

static const char *add_duration_term(const char *text, double *total_ms)
{
    char *end = NULL;
    double count = strtod(text, &end);

    if (end == text || end != text + strspn(text, "0123456789."))
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (text_starts_with(end, units[i].suffix)) {
            *total_ms += count * (double)units[i].ms;
            return end + strlen(units[i].suffix);
        }
    }
    return NULL;
}

bool duration_parse(const char *text, int64_t *duration_ms)
{
    double total_ms = 0;

    if (text_is_empty(text))
        return false;
    while (text && *text)
        text = add_duration_term(text, &total_ms);
    if (!text)
        return false;
    *duration_ms = (int64_t)MIN(total_ms, (double)LONGEST_DURATION_MS);
    return true;
}

struct timestamp duration_text(int64_t duration_ms)
{
    struct timestamp out = {{0}};

    if (duration_ms % SECOND_MS != 0)
        snprintf(out.text, sizeof out.text, "%" PRId64 "ms", duration_ms);
    else if (duration_ms % MINUTE_MS != 0)
        snprintf(out.text, sizeof out.text, "%" PRId64 "s", duration_ms / SECOND_MS);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64 "m", duration_ms / MINUTE_MS);
    return out;
}

int64_t backoff_ms(int64_t first_ms, unsigned doublings, int64_t limit_ms)
{
    int64_t delay_ms = first_ms;

    for (; doublings > 0 && delay_ms > 0 && delay_ms < limit_ms; doublings--)
        delay_ms *= 2;
    return MIN(delay_ms, limit_ms);
}
