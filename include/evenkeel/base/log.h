/* Structured logs on standard error, one line each. Configure first; then any thread may log. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum log_level {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARN,
    LOG_ERROR,
};

/* Both return false for a name that they do not know. */
bool log_set_level(const char *name);
bool log_set_format(const char *name);

/* After the message come keys and values in turn, all strings. NULL values are left out. */
#define LOG(level, ...)                                                                            \
    log_write(level, (const char *const[]){__VA_ARGS__},                                           \
              sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *))

void log_write(enum log_level level, const char *const *parts, size_t count);
