/* Metrics in Prometheus's text format. A metric is a static variable of the module that it is
 * about, and appears once it has been used. Thread-safe. */
#pragma once

#include <stdint.h>

enum metric_type {
    METRIC_COUNTER,
    METRIC_GAUGE,
    METRIC_HISTOGRAM, /* of seconds */
};

struct metric {
    const char *name;
    enum metric_type type;
    const char *help;
};

/* Names and values in turn. Values may be anyone's text. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `labels` may be NULL. */
void metric_add(const struct metric *metric, const char *const *labels, double amount);
void metric_set(const struct metric *metric, const char *const *labels, double value);
void metric_observe_ms(const struct metric *metric, const char *const *labels, int64_t duration_ms);
void metric_remove(const struct metric *metric, const char *const *labels);

/* For a label's value that several owners use, such as a host. When the last of them releases it,
 * every series that has it is removed. */
void metrics_retain_label(const char *name, const char *value);
void metrics_release_label(const char *name, const char *value);

/* For gauges that change by themselves: `collect` sets them before each rendering. */
void metrics_add_collector(void (*collect)(void *context), void *context);
void metrics_remove_collector(const void *context);

/* Everything, the process's own memory and time included. */
char *metrics_render(void);
