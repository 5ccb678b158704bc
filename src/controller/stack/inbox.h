/* Where the watches leave word for a Stack, and queue it. Thread-safe. A Stack is known by its
 * "NAMESPACE/NAME", and gets mail from its first inbox_take(), or the first drift, until
 * inbox_close(). */
#pragma once

#include "evenkeel/base/list.h"
#include "evenkeel/base/map.h"
#include "evenkeel/payload/check.h"
#include "evenkeel/payload/observation.h"
#include "evenkeel/runtime/workqueue.h"

enum news {
    NEWS_OBJECTS = 0,            /* nothing but a call for a full pass */
    NEWS_STACK = 1 << 0,         /* the Stack itself has changed */
    NEWS_SOURCE = 1 << 1,        /* a ConfigMap or Secret that it reads may have changed */
    NEWS_TASK = 1 << 2,          /* a fetch or a render has ended */
    NEWS_STATE_WRITTEN = 1 << 3, /* a Secret with its state may have been written */
    NEWS_STATE_LOST = 1 << 4,    /* one may have been deleted */
};

struct check_report {
    uint64_t run;
    struct check_result result;
};

/* So many changes are worth a full pass. */
#define FOCUS_LIMIT 64

struct mail {
    unsigned news;
    bool needs_full_pass;    /* `changed` is not all there is */
    struct map changed;      /* the keys of objects */
    struct map drifted;      /* of those that may have, however many */
    int64_t first_ms;        /* when the first of it was posted, or 0 */
    uint64_t ledger_version; /* the last resourceVersion that the watch has shown, or 0 */
    struct list check_reports;
    struct map job_endings; /* key to struct observation */
};

void mail_done(struct mail *mail);
DEFINE_OWNED_VALUE(mail_done)

struct inbox;

struct inbox *inbox_new(struct workqueue *queue);
void inbox_free(struct inbox *inbox);

struct mail inbox_take(struct inbox *inbox, const char *owner);
void inbox_close(struct inbox *inbox, const char *owner);

void inbox_post(struct inbox *inbox, const char *owner, unsigned news);
void inbox_post_to_all(struct inbox *inbox, unsigned news);
void inbox_post_ledger_version(struct inbox *inbox, const char *owner, uint64_t version);
void inbox_post_job_ending(struct inbox *inbox, const char *key, const struct observation *job);

/* A change that may be drift goes to the front of the queue, unless the Stack is rolling out: then
 * it is most likely its own doing, and the front would fill up with long batches. */
void inbox_post_change(struct inbox *inbox, const char *owner, const char *key, bool may_be_drift);
void inbox_set_rolling_out(struct inbox *inbox, const char *owner, bool rolling_out);

/* Takes over the result's message. */
void inbox_post_check_result(struct inbox *inbox, const char *owner, uint64_t run,
                             struct check_result result);

/* Sources, by their object keys. Follow one before reading it, so that no change is missed. */
void inbox_follow_source(struct inbox *inbox, const char *owner, const char *source);
void inbox_unfollow_sources(struct inbox *inbox, const char *owner);
void inbox_post_source_change(struct inbox *inbox, const char *source);
