/* When a source is to be fetched again: at a change, at an interval, or after a failure. */
#include "evenkeel/source/resolution.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#define FIRST_RETRY_MS SECOND_MS
#define LONGEST_RETRY_MS (2 * MINUTE_MS)

/* Stacks that are made together may share a fetch that began just before them. */
#define NEWCOMER_LEEWAY_MS SECOND_MS

/* The same at an interval, as a part of it. */
#define INTERVAL_LEEWAY_DIVISOR 10

/* Says how recent a fetch has to be. Whoever has just changed something expects it to be seen. */
void resolution_set_freshness(struct resolution *resolution, const struct digest *inputs)
{
    struct stack *stack = resolution->stack;
    struct resolver *resolver = &stack->resolver;
    const struct stack_spec *spec = stack->model.spec;
    int64_t now_ms = stack->model.now_ms;
    OWNED(free)
    char *text =
        text_format("%s %d %s", inputs->text, spec->suspend, text_or(spec->reconcile_request, ""));
    uint64_t request = hash_of_text(text);
    uint64_t refresh = hash_of_text(text_or(spec->refresh_request, ""));
    bool is_urgent = request != resolver->request || refresh != resolver->refresh;

    resolution->is_new_request = request != resolver->request;
    if (is_urgent) {
        resolver->not_before_ms =
            resolver->request == 0 && !spec->refresh_request ? now_ms - NEWCOMER_LEEWAY_MS : now_ms;
        resolver->failures = 0;
    } else if (resolver->retry_ms != 0 && now_ms >= resolver->retry_ms) {
        resolver->not_before_ms = MAX(resolver->not_before_ms, resolver->failed_ms);
    } else if (resolver->interval_ms != stack->interval_ms && !resolver->waiting) {
        resolver->not_before_ms =
            MAX(resolver->not_before_ms, now_ms - spec->interval_ms / INTERVAL_LEEWAY_DIVISOR);
    }
    if (is_urgent || now_ms >= resolver->retry_ms)
        resolver->retry_ms = 0;
    resolver->request = request;
    resolver->refresh = refresh;
    resolver->interval_ms = stack->interval_ms;
}

/* What a server has sent may be an error page, so it is downloaded anew. What the cluster holds is
 * watched, and there is no need to try it again. */
void resolution_schedule_retry(const struct resolution *resolution, const struct error *error)
{
    const struct stack *stack = resolution->stack;
    struct resolver *resolver = &resolution->stack->resolver;
    bool may_pass = error->kind != ERROR_INVALID_PAYLOAD && !api_is_not_found(error);

    LIST_FOREACH (struct source, source, &resolution->sources) {
        if (source->download && error->kind == ERROR_INVALID_PAYLOAD)
            task_cache_distrust(stack->services->tasks, source->fetch_key);
        may_pass |= source->download != NULL;
    }
    if (resolver->retry_ms != 0)
        return;
    resolver->failed_ms = stack->model.now_ms;
    resolver->retry_ms =
        may_pass ? resolver->failed_ms +
                       backoff_ms(FIRST_RETRY_MS, resolver->failures++, LONGEST_RETRY_MS)
                 : NEVER_MS;
}
