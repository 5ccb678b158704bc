#include "evenkeel/base/metrics.h"

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/error.h"
#include "evenkeel/base/file.h"
#include "evenkeel/base/list.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/map.h"
#include "evenkeel/base/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The first bounds are fine enough for a repair. */
static const int64_t bounds_ms[] = {1,   2,    5,    10,   25,    50,    100,  250,
                                    500, 1000, 2500, 5000, 10000, 30000, 60000};

struct series {
    double value;      /* of a histogram, the sum */
    uint64_t counts[]; /* of a histogram: one per bound, and one for all */
};

struct family {
    const struct metric *metric;
    struct map series; /* by its labels, as they are printed */
};

struct collector {
    void (*collect)(void *context);
    void *context;
};

static struct lock families_lock = LOCK_INITIALIZER(LOCK_METRICS);
static struct map families;
static struct map retained_labels; /* from name="value" to the number of its owners */

static struct lock collectors_lock = LOCK_INITIALIZER(LOCK_METRIC_COLLECTORS);
static struct list collectors;

static void add_escaped(struct buffer *text, const char *value)
{
    OWNED(free) char *line = text_one_line(value, KIB);

    for (const char *at = line; *at; at++) {
        if (*at == '"' || *at == '\\')
            buffer_add_text(text, "\\");
        buffer_add(text, at, 1);
    }
}

static char *labels_text(const char *const *labels)
{
    struct buffer text = {0};

    for (; labels && labels[0]; labels += 2) {
        buffer_printf(&text, "%s%s=\"", text.length > 0 ? "," : "", labels[0]);
        add_escaped(&text, labels[1]);
        buffer_add_text(&text, "\"");
    }
    return buffer_take(&text);
}

static struct family *family_of(const struct metric *metric)
{
    struct family *family = map_ensure(&families, metric->name, sizeof *family);

    family->metric = metric;
    return family;
}

static struct series *series_of(const struct metric *metric, const char *const *labels)
{
    OWNED(free) char *key = labels_text(labels);
    size_t counts = metric->type == METRIC_HISTOGRAM ? ARRAY_SIZE(bounds_ms) + 1 : 0;

    return map_ensure(&family_of(metric)->series, key,
                      sizeof(struct series) + counts * sizeof(uint64_t));
}

void metric_add(const struct metric *metric, const char *const *labels, double amount)
{
    LOCK(&families_lock);

    series_of(metric, labels)->value += amount;
}

void metric_set(const struct metric *metric, const char *const *labels, double value)
{
    LOCK(&families_lock);

    series_of(metric, labels)->value = value;
}

static double in_seconds(int64_t duration_ms)
{
    return (double)duration_ms / (double)SECOND_MS;
}

void metric_observe_ms(const struct metric *metric, const char *const *labels, int64_t duration_ms)
{
    LOCK(&families_lock);
    struct series *series = series_of(metric, labels);

    series->value += in_seconds(duration_ms);
    for (size_t i = 0; i < ARRAY_SIZE(bounds_ms); i++)
        series->counts[i] += duration_ms <= bounds_ms[i];
    series->counts[ARRAY_SIZE(bounds_ms)]++;
}

void metric_remove(const struct metric *metric, const char *const *labels)
{
    OWNED(free) char *key = labels_text(labels);
    LOCK(&families_lock);

    free(map_remove(&family_of(metric)->series, key));
}

void metrics_retain_label(const char *name, const char *value)
{
    OWNED(free) char *label = labels_text(LABELS(name, value));
    LOCK(&families_lock);

    ++*(size_t *)map_ensure(&retained_labels, label, sizeof(size_t));
}

void metrics_release_label(const char *name, const char *value)
{
    OWNED(free) char *label = labels_text(LABELS(name, value));
    OWNED(free) char *later_label = text_format("\",%s", label);
    LOCK(&families_lock);

    if (--*(size_t *)map_get(&retained_labels, label) > 0)
        return;
    free(map_remove(&retained_labels, label));
    MAP_FOREACH (entry, &families) {
        struct family *family = entry->value;

        MAP_FOREACH (slot, &family->series)
            if (text_starts_with(slot->key, label) || text_contains(slot->key, later_label))
                free(map_remove(&family->series, slot->key));
    }
}

void metrics_add_collector(void (*collect)(void *context), void *context)
{
    LOCK(&collectors_lock);
    struct collector *collector = xmalloc(sizeof *collector);

    *collector = (struct collector){collect, context};
    list_add(&collectors, collector);
}

void metrics_remove_collector(const void *context)
{
    LOCK(&collectors_lock);

    for (size_t i = collectors.count; i-- > 0;)
        if (((const struct collector *)collectors.items[i])->context == context)
            free(list_remove(&collectors, i));
}

static void collect_process(void)
{
    static const struct metric cpu = {"process_cpu_seconds_total", METRIC_COUNTER,
                                      "User and system CPU time."};
    static const struct metric resident = {"process_resident_memory_bytes", METRIC_GAUGE,
                                           "Resident memory."};
    OWNED(buffer_done) struct buffer sizes = {0};

    metric_set(&cpu, NULL, (double)clock() / CLOCKS_PER_SEC);
    error_free(file_read("/proc/self/statm", &sizes));

    const char *second_field = strchr(buffer_text(&sizes), ' ');
    if (second_field)
        metric_set(&resident, NULL, strtod(second_field, NULL) * (double)sysconf(_SC_PAGESIZE));
}

static void collect_all(void)
{
    LOCK(&collectors_lock);

    collect_process();
    LIST_FOREACH (struct collector, collector, &collectors)
        collector->collect(collector->context);
}

static void print_sample(struct buffer *text, const char *name, const char *suffix,
                         const char *labels, double value)
{
    if (*labels)
        buffer_printf(text, "%s%s{%s} %.15g\n", name, suffix, labels, value);
    else
        buffer_printf(text, "%s%s %.15g\n", name, suffix, value);
}

static void print_histogram(struct buffer *text, const char *name, const char *labels,
                            const struct series *series)
{
    const char *comma = *labels ? "," : "";
    uint64_t count = series->counts[ARRAY_SIZE(bounds_ms)];

    for (size_t i = 0; i < ARRAY_SIZE(bounds_ms); i++)
        buffer_printf(text, "%s_bucket{%s%sle=\"%g\"} %" PRIu64 "\n", name, labels, comma,
                      in_seconds(bounds_ms[i]), series->counts[i]);
    buffer_printf(text, "%s_bucket{%s%sle=\"+Inf\"} %" PRIu64 "\n", name, labels, comma, count);
    print_sample(text, name, "_sum", labels, series->value);
    print_sample(text, name, "_count", labels, (double)count);
}

static void print_family(struct buffer *text, const struct family *family)
{
    static const char *const type_names[] = {"counter", "gauge", "histogram"};
    const struct metric *metric = family->metric;

    buffer_printf(text, "# HELP %s %s\n", metric->name, metric->help);
    buffer_printf(text, "# TYPE %s %s\n", metric->name, type_names[metric->type]);
    MAP_FOREACH (slot, &family->series) {
        const struct series *series = slot->value;

        if (metric->type == METRIC_HISTOGRAM)
            print_histogram(text, metric->name, slot->key, series);
        else
            print_sample(text, metric->name, "", slot->key, series->value);
    }
}

char *metrics_render(void)
{
    struct buffer text = {0};

    collect_all();

    LOCK(&families_lock);
    MAP_FOREACH (slot, &families)
        print_family(&text, slot->value);
    return buffer_take(&text);
}
