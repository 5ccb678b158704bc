/* When a source is to be fetched again: at a change, at an interval, or after a failure. */
#include "resolution.h"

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
    struct resolver_memory *memory = &resolution->resolver->memory;
    const struct stack_spec *spec = resolution->inputs->spec;
    int64_t now_ms = resolution->inputs->now_ms;
    OWNED(free)
    char *text =
        text_format("%s %d %s", inputs->text, spec->suspend, text_or(spec->reconcile_request, ""));
    uint64_t request = hash_of_text(text);
    uint64_t refresh = hash_of_text(text_or(spec->refresh_request, ""));
    bool is_urgent = request != memory->request || refresh != memory->refresh;

    resolution->result->is_new_request = request != memory->request;
    if (is_urgent) {
        memory->not_before_ms =
            !memory->has_run && !spec->refresh_request ? now_ms - NEWCOMER_LEEWAY_MS : now_ms;
        memory->failures = 0;
    } else if (memory->retry_ms != 0 && now_ms >= memory->retry_ms) {
        memory->not_before_ms = MAX(memory->not_before_ms, memory->failed_ms);
    } else if (memory->interval_ms != resolution->inputs->interval_began_ms &&
               !memory->is_waiting) {
        memory->not_before_ms =
            MAX(memory->not_before_ms, now_ms - spec->interval_ms / INTERVAL_LEEWAY_DIVISOR);
    }
    if (is_urgent || now_ms >= memory->retry_ms)
        memory->retry_ms = 0;
    memory->request = request;
    memory->refresh = refresh;
    memory->interval_ms = resolution->inputs->interval_began_ms;
}

/* What a server has sent may be an error page, so it is downloaded anew. What the cluster holds is
 * watched, and there is no need to try it again. */
void resolution_schedule_retry(const struct resolution *resolution, const struct error *error)
{
    struct resolver_memory *memory = &resolution->resolver->memory;
    bool may_pass = error->kind != ERROR_INVALID_PAYLOAD && !api_is_not_found(error);

    LIST_FOREACH (struct source, source, &resolution->sources) {
        if (source->download && error->kind == ERROR_INVALID_PAYLOAD)
            task_cache_distrust(resolution->resolver->cache, source->fetch_key);
        may_pass |= source->download != NULL;
    }
    if (memory->retry_ms != 0)
        return;
    memory->failed_ms = resolution->inputs->now_ms;
    memory->retry_ms = may_pass ? memory->failed_ms + backoff_ms(FIRST_RETRY_MS, memory->failures++,
                                                                 LONGEST_RETRY_MS)
                                : NEVER_MS;
}
