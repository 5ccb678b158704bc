/* What a Stack has done and is about to do. It is stored before the step that it announces, so
 * killing the process at any instruction loses only caches. */
#pragma once

#include "evenkeel/base/list.h"
#include "evenkeel/base/map.h"
#include "evenkeel/plan/history.h"

#define LEDGER_FORMAT 1
#define COMPLETED_REVISIONS_KEPT 3

/* For a Job that is known to come from some other manifest than the one wanted. */
#define JOB_RUN_OTHER 1

/* An object that may have been written. Only such an entry authorises a delete. Its strings come
 * from ledger_intern(). */
struct inventory_entry {
    const char *api_version;
    unsigned depth; /* of its action, for the order of deleting */
    bool adopted;   /* it was there before us */
    bool fresh;     /* entered since the last completion */
    bool spared;    /* to be released, where it would otherwise be deleted */

    /* Digests of revisions, or NULL. Completion clears the first two. */
    const char *changed_by; /* may have changed it */
    const char *kept_from;  /* did change it; noted for protected kinds only */
    const char *taken_in;   /* took it from another owner */

    uint64_t job_run; /* what the live Job was started from; 0 if that is not known */
    int64_t job_attempt;
    bool job_void; /* its attempt was rolled back, so its success does not count */
};

struct job_result {
    bool tentative; /* until its revision completes */
};

/* Bytes kept in one or more Secrets. */
struct blob {
    struct digest digest; /* empty until they are written */
    int64_t parts;
};

struct stored_revision {
    struct blob blob;
    int64_t completed_in; /* the attempt in which it last completed, or 0 */
};

struct ledger {
    struct history history;
    struct map inventory;   /* key to struct inventory_entry */
    struct map job_results; /* run, in hexadecimal, to struct job_result; oldest first */
    struct map revisions;   /* digest to struct stored_revision */

    int64_t attempt;   /* counts every attempt at any revision */
    int64_t failures;  /* since the last new revision or reconcile request */
    int64_t failed_ms; /* when the last failed attempt ended, on the wall clock; 0 in an attempt */
    struct digest desired; /* when the sources were last resolved */
    char *handled_request;
    bool sparing_fixes; /* the Stack has been suspended, and its next revision has yet to settle */

    bool dirty; /* it differs from what is stored */
    struct map strings;
};

struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);
DEFINE_OWNED(struct ledger, ledger_free)

/* Equal strings give one pointer, which lasts as long as the ledger. NULL gives NULL. */
const char *ledger_intern(struct ledger *ledger, const char *text);

struct inventory_entry *ledger_find(const struct ledger *ledger, const char *key);

/* These mark the ledger dirty. The first adds the entry if it is missing. */
struct inventory_entry *ledger_edit(struct ledger *ledger, const char *key);
void ledger_forget(struct ledger *ledger, const char *key);
struct stored_revision *ledger_keep_revision(struct ledger *ledger, const char *digest);

bool ledger_job_succeeded(const struct ledger *ledger, uint64_t run);
void ledger_note_job_success(struct ledger *ledger, uint64_t run, bool tentative);

/* Lets go of all revisions but the last three completed ones, those in use, the desired one and
 * `pinned`. */
void ledger_drop_old_revisions(struct ledger *ledger, const char *pinned);

/* The stored form; docs/storage.md describes it. */
void ledger_encode(const struct ledger *ledger, struct buffer *bytes);
MUST_USE struct error *ledger_decode(const struct buffer *bytes, struct ledger **ledger);
