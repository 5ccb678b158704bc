#include "inbox.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/lock.h"

struct box {
    struct mail mail;
    struct map sources;
    bool rolling_out;
};

struct inbox {
    struct workqueue *queue;
    struct lock lock;
    struct map boxes;     /* by owner */
    struct map followers; /* source to a struct map of owners */
};

static void check_report_free(void *pointer)
{
    struct check_report *report = pointer;

    free(report->result.message);
    free(report);
}

void mail_done(struct mail *mail)
{
    map_done(&mail->changed);
    map_done(&mail->drifted);
    list_clear(&mail->check_reports, check_report_free);
    map_clear(&mail->job_endings, shared_release);
}

struct inbox *inbox_new(struct workqueue *queue)
{
    struct inbox *inbox = xcalloc(1, sizeof *inbox);

    inbox->queue = queue;
    lock_init(&inbox->lock, LOCK_INBOX);
    return inbox;
}

void inbox_free(struct inbox *inbox)
{
    if (!inbox)
        return;
    MAP_FOREACH (slot, &inbox->boxes)
        inbox_close(inbox, slot->key);
    lock_done(&inbox->lock);
    free(inbox);
}

struct mail inbox_take(struct inbox *inbox, const char *owner)
{
    LOCK(&inbox->lock);
    struct box *box = map_ensure(&inbox->boxes, owner, sizeof *box);
    struct mail mail = box->mail;

    box->mail = (struct mail){0};
    return mail;
}

void inbox_close(struct inbox *inbox, const char *owner)
{
    inbox_unfollow_sources(inbox, owner);

    LOCK(&inbox->lock);
    OWNED(free) struct box *box = map_remove(&inbox->boxes, owner);
    if (box)
        mail_done(&box->mail);
}

static struct box *knock(struct inbox *inbox, const char *owner)
{
    struct box *box = map_get(&inbox->boxes, owner);

    if (box) {
        if (box->mail.first_ms == 0)
            box->mail.first_ms = clock_steady_ms();
        workqueue_add(inbox->queue, owner);
    }
    return box;
}

static struct box *post(struct inbox *inbox, const char *owner, unsigned news)
{
    struct box *box = knock(inbox, owner);

    if (box) {
        box->mail.news |= news;
        box->mail.needs_full_pass = true;
    }
    return box;
}

void inbox_post_change(struct inbox *inbox, const char *owner, const char *key, bool may_be_drift)
{
    LOCK(&inbox->lock);

    /* After a restart, the Stack may not even have had a first pass. */
    if (may_be_drift)
        map_ensure(&inbox->boxes, owner, sizeof(struct box));

    struct box *box = knock(inbox, owner);
    if (!box)
        return;
    if (map_count(&box->mail.changed) < FOCUS_LIMIT)
        map_slot(&box->mail.changed, key);
    else
        box->mail.needs_full_pass = true;
    if (may_be_drift)
        map_slot(&box->mail.drifted, key);
    if (may_be_drift && !box->rolling_out)
        workqueue_add_urgent(inbox->queue, owner);
}

void inbox_set_rolling_out(struct inbox *inbox, const char *owner, bool rolling_out)
{
    LOCK(&inbox->lock);
    struct box *box = map_get(&inbox->boxes, owner);

    if (box)
        box->rolling_out = rolling_out;
}

void inbox_post(struct inbox *inbox, const char *owner, unsigned news)
{
    LOCK(&inbox->lock);

    post(inbox, owner, news);
}

void inbox_post_to_all(struct inbox *inbox, unsigned news)
{
    LOCK(&inbox->lock);

    MAP_FOREACH (slot, &inbox->boxes)
        post(inbox, slot->key, news);
}

void inbox_post_ledger_version(struct inbox *inbox, const char *owner, uint64_t version)
{
    LOCK(&inbox->lock);
    struct box *box = post(inbox, owner, NEWS_OBJECTS);

    if (box)
        box->mail.ledger_version = version;
}

void inbox_post_job_ending(struct inbox *inbox, const char *key, const struct observation *job)
{
    LOCK(&inbox->lock);
    struct box *box = post(inbox, job->owner, NEWS_OBJECTS);

    if (box)
        shared_release(map_put(&box->mail.job_endings, key, shared_retain((void *)job)));
}

void inbox_post_check_result(struct inbox *inbox, const char *owner, uint64_t run,
                             struct check_result result)
{
    LOCK(&inbox->lock);
    struct box *box = post(inbox, owner, NEWS_OBJECTS);
    struct check_report *report = xmalloc(sizeof *report);

    *report = (struct check_report){run, result};
    if (box)
        list_add(&box->mail.check_reports, report);
    else
        check_report_free(report);
}

void inbox_follow_source(struct inbox *inbox, const char *owner, const char *source)
{
    LOCK(&inbox->lock);
    struct box *box = map_ensure(&inbox->boxes, owner, sizeof *box);

    map_slot(&box->sources, source);
    map_slot(map_ensure(&inbox->followers, source, sizeof(struct map)), owner);
}

void inbox_unfollow_sources(struct inbox *inbox, const char *owner)
{
    LOCK(&inbox->lock);
    struct box *box = map_get(&inbox->boxes, owner);

    if (!box)
        return;
    MAP_FOREACH (source, &box->sources) {
        struct map *owners = map_get(&inbox->followers, source->key);

        map_remove(owners, owner);
        if (map_count(owners) == 0)
            free(map_remove(&inbox->followers, source->key));
    }
    map_done(&box->sources);
}

void inbox_post_source_change(struct inbox *inbox, const char *source)
{
    LOCK(&inbox->lock);
    const struct map *owners = map_get(&inbox->followers, source);

    if (owners)
        MAP_FOREACH (owner, owners)
            post(inbox, owner->key, NEWS_SOURCE);
}
