/* A Stack's metrics. The labels are not `namespace` and `name`, which Prometheus would rename in
 * favour of the operator's own. */
#include "stages.h"

#include "evenkeel/base/metrics.h"
#include "evenkeel/base/text.h"

#define OF_STACK(spec) "stack_namespace", (spec)->namespace, "stack", (spec)->name

static const struct metric mode = {"evenkeel_stack_mode", METRIC_GAUGE,
                                   "1 for the mode that a Stack is in."};
static const struct metric ready = {"evenkeel_stack_ready", METRIC_GAUGE, "1 if a Stack is Ready."};
static const struct metric stalled = {"evenkeel_stack_stalled", METRIC_GAUGE,
                                      "1 if a Stack is Stalled."};
static const struct metric repairs = {"evenkeel_repairs_total", METRIC_COUNTER,
                                      "Objects that were repaired."};
static const struct metric rollbacks = {"evenkeel_rollbacks_total", METRIC_COUNTER,
                                        "Rollbacks that were begun."};
static const struct metric repair_time = {
    "evenkeel_repair_duration_seconds", METRIC_HISTOGRAM,
    "From the watch's report of drift until it was repaired."};

void stack_metrics_count_event(const struct stack_spec *spec, const struct event *event)
{
    if (event->reason == REASON_ROLLING_BACK)
        metric_add(&rollbacks, LABELS(OF_STACK(spec)), 1);
    if (event->reason == REASON_REPAIRED) {
        metric_add(&repairs, LABELS(OF_STACK(spec)), 1);
        metric_observe_ms(&repair_time, NULL, event->duration_ms);
    }
}

static void set_mode(const struct stack_spec *spec, const char *current)
{
    for (enum mode each = MODE_INITIALIZING; each <= MODE_RECONCILING; each++) {
        if (text_equal(mode_name(each), current))
            metric_set(&mode, LABELS(OF_STACK(spec), "mode", current), 1);
        else
            metric_remove(&mode, LABELS(OF_STACK(spec), "mode", mode_name(each)));
    }
}

void stack_metrics_set_status(const struct stack_spec *spec, const cJSON *status)
{
    set_mode(spec, json_string(status, "mode"));
    metric_set(&ready, LABELS(OF_STACK(spec)), conditions_hold(status, "Ready"));
    metric_set(&stalled, LABELS(OF_STACK(spec)), conditions_hold(status, "Stalled"));

    /* increase() misses the first step of a counter that did not start at 0. */
    metric_add(&repairs, LABELS(OF_STACK(spec)), 0);
    metric_add(&rollbacks, LABELS(OF_STACK(spec)), 0);
}

void stack_metrics_remove(const struct stack_spec *spec)
{
    const struct metric *const all[] = {&ready, &stalled, &repairs, &rollbacks};

    if (!spec)
        return;
    set_mode(spec, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        metric_remove(all[i], LABELS(OF_STACK(spec)));
}
