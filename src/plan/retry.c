#include "evenkeel/plan/retry.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/hash.h"
#include "evenkeel/base/json.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"

#include <inttypes.h>

#define FIRST_RETRY_MS 100
#define IMMEDIATE_CONFLICT_RETRIES 3

/* A webhook often starts to answer some seconds after its Deployment is available, so trouble that
 * may pass is retried briskly for the first few minutes. */
#define BRISK_RETRY_MS (2 * SECOND_MS)
#define BRISK_PERIOD_MS (5 * MINUTE_MS)
#define SLOW_RETRY_MS (30 * SECOND_MS)

static void retry_free(void *pointer)
{
    struct retry_state *retry = pointer;

    if (retry)
        error_free(retry->error);
    free(retry);
}

void retry_clear(struct retry_state **retry)
{
    retry_free(TAKE(*retry));
}

bool error_is_about_namespace(const struct error *error)
{
    if (api_is_not_found(error))
        return text_equal(json_string(error->status, "details.kind"), "namespaces");
    return error &&
           json_find(json_get(error->status, "details.causes"), "reason", "NamespaceTerminating");
}

static uint64_t cause_of_namespace(const char *key)
{
    OWNED(free) char *namespace = key_namespace(key);
    OWNED(free) char *text = text_format("namespace %s", namespace);

    return *namespace ? hash_of_text(text) : 0;
}

/* Two failures have one cause if the server says the same of both, their names aside. */
static uint64_t cause_of(const struct failure *failure)
{
    if (api_is_conflict(failure->error))
        return 0;
    if (failure->manifest_hash != 0 && error_is_about_namespace(failure->error))
        return cause_of_namespace(failure->key);

    OWNED(free) char *name = text_format("\"%s\"", key_name(failure->key));
    OWNED(free) char *words = text_substitute(failure->error->message, name, "");
    OWNED(free)
    char *text = text_format("%d %d %s", failure->error->kind, failure->manifest_hash != 0, words);
    return hash_of_text(text);
}

static char *key_of_cause(uint64_t cause)
{
    return text_format("%" PRIx64, cause);
}

static int64_t retry_delay_ms(const struct retry_state *retry)
{
    bool brisk =
        !api_is_refusal(retry->error) && retry->last_ms - retry->since_ms < BRISK_PERIOD_MS;
    unsigned doublings = retry->count - 1;

    if (api_is_conflict(retry->error)) {
        if (doublings < IMMEDIATE_CONFLICT_RETRIES)
            return 0;
        doublings -= IMMEDIATE_CONFLICT_RETRIES;
    }
    return backoff_ms(FIRST_RETRY_MS, doublings, brisk ? BRISK_RETRY_MS : SLOW_RETRY_MS);
}

/* Takes over `error`. */
static void count_failure(struct retry_state *retry, struct error *error, int64_t now_ms)
{
    error_replace(&retry->error, error);
    if (retry->count++ == 0)
        retry->since_ms = now_ms;
    retry->last_ms = now_ms;
    retry->due_ms = now_ms + retry_delay_ms(retry);
}

/* The failures of one batch count once. */
static void count_shared_failure(struct causes *causes, const struct retry_state *own)
{
    OWNED(free) char *key = key_of_cause(own->cause);
    struct retry_state *shared = map_ensure(&causes->by_hash, key, sizeof *shared);

    if (own->last_ms > shared->due_ms + BRISK_PERIOD_MS)
        shared->count = 0; /* nothing has been retried for it since, so this is a new beginning */
    if (shared->count == 0 || own->last_ms != shared->last_ms)
        count_failure(shared, error_copy(own->error), own->last_ms);
}

void retry_note_failure(struct retry_state **retry, struct causes *causes, struct failure failure)
{
    if (!*retry || (*retry)->manifest_hash != failure.manifest_hash ||
        (*retry)->is_of_delete != failure.is_of_delete ||
        api_is_refusal((*retry)->error) != api_is_refusal(failure.error)) {
        retry_clear(retry);
        *retry = xcalloc(1, sizeof **retry);
    }
    (*retry)->manifest_hash = failure.manifest_hash;
    (*retry)->is_of_delete = failure.is_of_delete;
    (*retry)->cause = cause_of(&failure);
    count_failure(*retry, failure.error, failure.now_ms);
    if ((*retry)->cause != 0)
        count_shared_failure(causes, *retry);
}

void retry_join_cause(struct retry_state **retry, struct failure failure)
{
    retry_clear(retry);
    *retry = xmalloc(sizeof **retry);
    **retry = (struct retry_state){failure.error, failure.manifest_hash, cause_of(&failure),
                                   .since_ms = failure.now_ms};
}

void retry_note_success(struct retry_state **retry, struct causes *causes)
{
    if (*retry) {
        OWNED(free) char *key = key_of_cause((*retry)->cause);

        retry_free(map_remove(&causes->by_hash, key));
    }
    retry_clear(retry);
}

static const struct retry_state *find(const struct causes *causes, uint64_t cause)
{
    OWNED(free) char *key = key_of_cause(cause);

    return map_get(&causes->by_hash, key);
}

const struct retry_state *causes_find(const struct causes *causes, const struct retry_state *retry)
{
    return retry ? find(causes, retry->cause) : NULL;
}

const struct error *causes_of_namespace(const struct causes *causes, const char *key)
{
    const struct retry_state *shared =
        causes->by_hash.slots ? find(causes, cause_of_namespace(key)) : NULL;

    return shared ? shared->error : NULL;
}

void causes_restart(struct causes *causes, int64_t now_ms)
{
    MAP_FOREACH (slot, &causes->by_hash) {
        struct retry_state *shared = slot->value;

        shared->count = 0;
        shared->due_ms = now_ms;
    }
}

void causes_done(struct causes *causes)
{
    map_clear(&causes->by_hash, retry_free);
}
