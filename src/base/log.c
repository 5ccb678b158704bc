#include "evenkeel/base/log.h"

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/json.h"
#include "evenkeel/base/text.h"

#include <stdio.h>
#include <string.h>

#define LONGEST_VALUE 2048

static const char *const level_names[] = {"debug", "info", "warn", "error"};
static enum log_level threshold = LOG_INFO;
static bool as_json;

bool log_set_level(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(level_names); i++) {
        if (text_equal(name, level_names[i])) {
            threshold = (enum log_level)i;
            return true;
        }
    }
    return false;
}

bool log_set_format(const char *name)
{
    as_json = text_equal(name, "json");
    return as_json || text_equal(name, "text");
}

static void add_field(cJSON *record, const char *key, const char *value)
{
    if (!value)
        return;

    OWNED(free) char *line = text_one_line(value, LONGEST_VALUE);
    json_set_string(record, key, line);
}

static char *format_as_text(const cJSON *record)
{
    struct buffer line = {0};
    const cJSON *field = NULL;

    cJSON_ArrayForEach (field, record) {
        bool needs_quotes = strpbrk(field->valuestring, " \"=\\") != NULL;
        OWNED(free) char *value = needs_quotes ? json_print(field) : text_copy(field->valuestring);

        buffer_printf(&line, "%s%s=%s", line.length > 0 ? " " : "", field->string, value);
    }
    return buffer_take(&line);
}

void log_write(enum log_level level, const char *const *parts, size_t count)
{
    if (level < threshold)
        return;

    int64_t now_ms = clock_wall_ms();
    OWNED(cJSON_Delete) cJSON *record = cJSON_CreateObject();
    OWNED(free)
    char *time = text_format("%.19s.%03dZ", timestamp_of(now_ms).text, (int)(now_ms % SECOND_MS));

    add_field(record, "time", time);
    add_field(record, "level", level_names[level]);
    add_field(record, "msg", parts[0]);
    for (size_t i = 1; i + 1 < count; i += 2)
        add_field(record, parts[i], parts[i + 1]);

    OWNED(free) char *line = as_json ? json_print(record) : format_as_text(record);
    fprintf(stderr, "%s\n", line);
}
