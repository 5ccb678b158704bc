#include "evenkeel/plan/tracked.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/hash.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#define FIRST_RETRY_MS 100
#define IMMEDIATE_CONFLICT_RETRIES 3

/* A webhook often starts to answer some seconds after its Deployment is available, so trouble that
 * may pass is retried briskly for the first few minutes. */
#define BRISK_RETRY_MS (2 * SECOND_MS)
#define BRISK_PERIOD_MS (5 * MINUTE_MS)
#define SLOW_RETRY_MS (30 * SECOND_MS)

static void replace_observation(struct observation **slot, struct observation *owned)
{
    shared_release(*slot);
    *slot = owned;
}

void tracked_clear_retry(struct tracked *object)
{
    if (object->retry)
        error_free(object->retry->error);
    free(TAKE(object->retry));
}

void tracked_free(void *pointer)
{
    struct tracked *object = pointer;

    if (!object)
        return;
    shared_release(object->live);
    shared_release(object->looked_up);
    shared_release(object->job_ending);
    tracked_clear_retry(object);
    free(object->trouble);
    error_free(object->objection);
    free(object);
}

static bool is_newer(const struct observation *a, const struct observation *b)
{
    return resource_version_number(a->resource_version) >=
           resource_version_number(b->resource_version);
}

void tracked_observe(struct tracked *object, struct observation *cached, const char *owner)
{
    /* The watch runs as the operator. What it shows of others' objects is not the Stack's to know,
     * unless its own account can look them up. */
    if (cached && (!text_equal(cached->owner, owner) ||
                   (object->dead_uid != 0 && object->dead_uid == hash_of_text(cached->uid))))
        replace_observation(&cached, NULL);
    if (cached && object->looked_up && is_newer(cached, object->looked_up))
        replace_observation(&object->looked_up, NULL);
    if (object->looked_up)
        replace_observation(&cached, shared_retain(object->looked_up));
    if (cached)
        object->absent = false;
    replace_observation(&object->live, cached);
}

void tracked_saw(struct tracked *object, struct observation *seen, const char *owner)
{
    bool watched = seen->labelled && text_equal(seen->owner, owner);

    replace_observation(&object->looked_up, watched ? NULL : shared_retain(seen));
    if (watched && object->kind->watch_state == WATCH_SYNCED)
        object->look_ups = 0;
    if (object->dead_uid != 0 && object->dead_uid == hash_of_text(seen->uid))
        object->dead_uid = 0;
    object->absent = false;
}

void tracked_saw_gone(struct tracked *object)
{
    if (object->live)
        object->dead_uid = hash_of_text(object->live->uid);
    replace_observation(&object->looked_up, NULL);
    object->absent = true;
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

void tracked_note_failure(struct tracked *object, struct error *error, uint64_t manifest_hash,
                          int64_t now_ms)
{
    struct retry_state *retry = object->retry;

    if (!retry || retry->manifest_hash != manifest_hash ||
        api_is_refusal(retry->error) != api_is_refusal(error)) {
        tracked_clear_retry(object);
        retry = object->retry = xmalloc(sizeof *retry);
        *retry = (struct retry_state){.manifest_hash = manifest_hash, .since_ms = now_ms};
    }
    error_replace(&retry->error, error);
    retry->count++;
    retry->last_ms = now_ms;
    retry->due_ms = now_ms + retry_delay_ms(retry);
}

bool tracked_can_be_asked_for(const struct tracked *object)
{
    return object->kind->watch_state != WATCH_KIND_NOT_SERVED &&
           object->kind->watch_state != WATCH_DISCOVERY_FAILED;
}
