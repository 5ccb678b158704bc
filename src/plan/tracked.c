#include "evenkeel/plan/tracked.h"

#include "evenkeel/base/hash.h"
#include "evenkeel/base/text.h"

static void replace_observation(struct observation **slot, struct observation *owned)
{
    shared_release(*slot);
    *slot = owned;
}

void tracked_free(void *pointer)
{
    struct tracked *object = pointer;

    if (!object)
        return;
    shared_release(object->live);
    shared_release(object->lookup.found);
    shared_release(object->job.ending);
    retry_clear(&object->retry);
    free(object->inspection.trouble);
    retry_clear(&object->dry_run.retry);
    error_free(object->dry_run.objection);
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
                   (object->lookup.deleted_uid != 0 &&
                    object->lookup.deleted_uid == hash_of_text(cached->uid))))
        replace_observation(&cached, NULL);
    if (cached && object->lookup.found && is_newer(cached, object->lookup.found))
        replace_observation(&object->lookup.found, NULL);
    if (object->lookup.found)
        replace_observation(&cached, shared_retain(object->lookup.found));
    if (cached)
        object->lookup.absent = false;
    replace_observation(&object->live, cached);
}

void tracked_saw(struct tracked *object, struct observation *seen, const char *owner)
{
    bool watched = seen->labelled && text_equal(seen->owner, owner);

    replace_observation(&object->lookup.found, watched ? NULL : shared_retain(seen));
    if (watched && object->kind->watch_state == WATCH_SYNCED)
        object->lookup.count = 0;
    if (object->lookup.deleted_uid != 0 && object->lookup.deleted_uid == hash_of_text(seen->uid))
        object->lookup.deleted_uid = 0;
    object->lookup.absent = false;
}

void tracked_saw_gone(struct tracked *object)
{
    if (object->live)
        object->lookup.deleted_uid = hash_of_text(object->live->uid);
    replace_observation(&object->lookup.found, NULL);
    object->lookup.absent = true;
}

void tracked_reset_inspection(struct tracked *object)
{
    free(object->inspection.trouble);
    object->inspection = (struct inspection_state){0};
}

void tracked_reset_applied(struct tracked *object)
{
    object->applied = (struct applied_state){0};
    object->replacement = (struct replacement_state){0};
}

bool tracked_can_be_asked_for(const struct tracked *object)
{
    return object->kind->watch_state != WATCH_KIND_NOT_SERVED &&
           object->kind->watch_state != WATCH_DISCOVERY_FAILED;
}
