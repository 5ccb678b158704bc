/* The commands that read or set one thing. */
#include "evenkeel/plugin/session.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/inspect/view.h"
#include "evenkeel/payload/revision.h"
#include "evenkeel/plan/ledger.h"
#include "screen.h"

#include <inttypes.h>
#include <string.h>

static const char *hex_of(const char *digest)
{
    return text_starts_with(digest, "sha256:") ? digest + strlen("sha256:") : text_or(digest, "");
}

/* Takes over `value`. */
static struct error *set_field(const struct session *session, const char *pointer, cJSON *value)
{
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateObject();

    pointer_set(patch, pointer, value);
    return session_merge(session, patch);
}

struct error *run_history(struct session *session)
{
    OWNED(cJSON_Delete) cJSON *stack = NULL;
    const cJSON *entry = NULL;
    int width = (int)strlen("VERSION");

    TRY(session_get(session, &stack));
    cJSON_ArrayForEach (entry, json_get(stack, "status.history"))
        width = MAX(width, (int)strlen(text_or(json_string(entry, "version"), "")));
    screen_line(PLAIN, "%-*s  %-12s  %-11s  %-8s  %-20s  MESSAGE", width, "VERSION", "DIGEST",
                "STATE", "ATTEMPTS", "STARTED");
    cJSON_ArrayForEach (entry, json_get(stack, "status.history")) {
        const char *digest = json_string(entry, "digest");
        const char *message = text_equal(digest, json_string(stack, "spec.pinnedDigest"))
                                  ? "pinned"
                                  : json_string(entry, "message");

        screen_line(PLAIN, "%-*s  %-12.12s  %-11s  %-8" PRId64 "  %s%s%s", width,
                    text_or(json_string(entry, "version"), ""), hex_of(digest),
                    text_or(json_string(entry, "state"), ""), json_integer(entry, "attempts", 0),
                    text_or(json_string(entry, "startedTime"), ""), message ? "  " : "",
                    text_or(message, ""));
    }
    return NULL;
}

/* With no wish, the newest Completed one other than that which the Stack aims at. */
static struct error *choose_entry(const cJSON *stack, const char *wish, const cJSON **chosen)
{
    const char *aim = text_or(json_string(stack, "status.desired.digest"),
                              json_string(stack, "status.completed.digest"));
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, json_get(stack, "status.history")) {
        const char *digest = json_string(entry, "digest");
        bool fits =
            wish ? text_starts_with(hex_of(digest), hex_of(wish)) : !text_equal(digest, aim);

        if (!fits || !text_equal(json_string(entry, "state"), "Completed"))
            continue;
        if (*chosen && wish && !text_equal(digest, json_string(*chosen, "digest")))
            return error_new("more than one revision starts with %s", wish);
        if (!*chosen)
            *chosen = entry;
    }
    if (*chosen)
        return NULL;
    return wish ? error_new("no Completed revision starts with %s: see kubectl evenkeel history",
                            wish)
                : error_new("there is no earlier Completed revision");
}

static bool is_stored(const cJSON *stack, const char *digest)
{
    OWNED(map_done) struct map newest = {0};
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (entry, json_get(stack, "status.history"))
        if (text_equal(json_string(entry, "state"), "Completed") &&
            map_count(&newest) < COMPLETED_REVISIONS_KEPT)
            map_slot(&newest, text_or(json_string(entry, "digest"), ""));
    return map_has(&newest, digest) || text_equal(digest, json_string(stack, "spec.pinnedDigest"));
}

/* Only the ledger shows that. Someone who may not read it may still roll back. */
static bool was_dropped_for_quota(const struct session *session, const cJSON *stack,
                                  const char *digest)
{
    OWNED(view_done) struct view view;

    view_init(&view, session->client, cJSON_Duplicate(stack, true));

    OWNED(error_free)
    struct error *error = store_load_ledger(&view.store, view.client, &view.model);
    return !error && store_has_ledger(&view.store) &&
           !map_has(&view.model.ledger->revisions, digest);
}

struct error *run_rollback(struct session *session)
{
    OWNED(cJSON_Delete) cJSON *stack = NULL;
    const cJSON *entry = NULL;

    TRY(session_get(session, &stack));
    TRY(choose_entry(stack, text_or(session->options.to, NULL), &entry));
    if (!is_stored(stack, text_or(json_string(entry, "digest"), "")))
        return error_new("%s is not stored any more: only the last %d Completed revisions are",
                         text_or(json_string(entry, "version"), ""), COMPLETED_REVISIONS_KEPT);
    if (was_dropped_for_quota(session, stack, text_or(json_string(entry, "digest"), "")))
        return error_new(
            "%s is not stored any more: a quota on Secrets may have left no room for it",
            text_or(json_string(entry, "version"), ""));
    TRY(set_field(session, "/spec/pinnedDigest",
                  cJSON_Duplicate(json_member(entry, "digest"), false)));
    screen_line(PLAIN, "%s is pinned to %s (%.*s) until you unpin or apply", session->name,
                text_or(json_string(entry, "version"), ""), SHORT_DIGEST_LENGTH,
                hex_of(json_string(entry, "digest")));
    return NULL;
}

struct error *run_unpin(struct session *session)
{
    TRY(set_field(session, "/spec/pinnedDigest", cJSON_CreateNull()));
    screen_line(PLAIN, "%s follows its sources", session->name);
    return NULL;
}

struct error *run_approve(struct session *session)
{
    OWNED(free) char *pointer = pointer_join("/metadata/annotations", ANNOTATION_APPROVED);
    OWNED(cJSON_Delete) cJSON *stack = NULL;

    TRY(session_get(session, &stack));

    const cJSON *status = json_member(stack, "status");
    if (!json_member(status, "plan") || !json_string(status, "desired.digest") ||
        json_integer(status, "observedGeneration", -1) !=
            json_integer(stack, "metadata.generation", 0))
        return error_new("no revision awaits approval");
    TRY(set_field(session, pointer, cJSON_CreateString(json_string(status, "desired.digest"))));
    screen_line(
        PLAIN,
        "%s may go to %s: %" PRId64 " to create, %" PRId64 " to change, %" PRId64 " to delete",
        session->name, text_or(json_string(status, "desired.version"), ""),
        json_integer(status, "plan.create.count", 0), json_integer(status, "plan.change.count", 0),
        json_integer(status, "plan.delete.count", 0));
    return NULL;
}

static struct error *set_suspended(const struct session *session, bool suspended)
{
    TRY(set_field(session,
                  session_is_about_set(session) ? "/spec/template/suspend" : "/spec/suspend",
                  suspended ? cJSON_CreateTrue() : cJSON_CreateNull()));
    screen_line(PLAIN, "%s is %s", session->name, suspended ? "suspended" : "resumed");
    return NULL;
}

struct error *run_suspend(struct session *session)
{
    return set_suspended(session, true);
}

struct error *run_resume(struct session *session)
{
    return set_suspended(session, false);
}
