/* wait and reconcile: follow a change until it has an outcome. */
#include "evenkeel/plugin/session.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/map.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/runtime/owned.h"
#include "outcome.h"
#include "screen.h"

#include <inttypes.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define POLL_US 150000
#define SILENCE_WORTH_TELLING_MS (2 * SECOND_MS)
#define OUTAGE_LIMIT_MS (30 * SECOND_MS)

struct follower {
    struct session *session;
    const cJSON *before;
    bool has_asked;
    int64_t started_ms;
    int64_t heard_ms;
    int64_t answered_ms;
    struct map told; /* in a pipe: the last line about each action */
    char *rollback;  /* what it was for, once one has begun */
};

void follow_ask(cJSON *annotations, bool fresh_try)
{
    uint32_t salt = 0;

    RAND_bytes((unsigned char *)&salt, sizeof salt);

    OWNED(free) char *token = text_format("%s-%08x", timestamp_of(clock_wall_ms()).text, salt);
    json_set_string(annotations, ANNOTATION_REFRESH, token);
    if (fresh_try)
        json_set_string(annotations, ANNOTATION_RECONCILE, token);
}

static const char *message_of(const cJSON *object)
{
    return text_or(json_string(conditions_find(json_member(object, "status"), "Ready"), "message"),
                   "it has no status yet");
}

static char *headline(const cJSON *object, enum progress progress)
{
    const cJSON *status = json_member(object, "status");
    enum reason reason = conditions_ready_reason(status);

    if (progress == PROGRESS_UNHEARD)
        return text_copy("waiting for the operator");
    if (json_bool(status, "refreshing", false))
        return text_copy("looking at the sources");
    if (json_member(status, "membersReady"))
        return text_format("%s members are ready", json_string(status, "membersReady"));
    if (progress == PROGRESS_UNDER_WAY && reason == REASON_ROLLED_BACK)
        return text_copy("trying again");
    if (progress == PROGRESS_UNDER_WAY &&
        (reason_is(reason, TRAIT_BEFORE_ATTEMPT) || reason == REASON_CLUSTER_UNREACHABLE ||
         reason == REASON_AWAITING_APPROVAL))
        return text_copy(message_of(object));
    return text_copy(text_or(json_string(conditions_find(status, "Progressing"), "message"), ""));
}

/* Those of the revision that is being followed, or of the rollback from it. */
static const cJSON *rows_of(const cJSON *object)
{
    const cJSON *status = json_member(object, "status");

    if (json_member(status, "membersReady"))
        return json_member(status, "notReady");
    return conditions_hold(status, "Progressing") ||
                   text_equal(json_string(status, "desired.digest"),
                              json_string(status, "completed.digest"))
               ? json_member(status, "actions")
               : NULL;
}

static void draw(const struct follower *follower, const char *title, const cJSON *rows)
{
    static const char *const marks[] = {[FAINT] = "·", [GREEN] = "✓", [YELLOW] = "…", [RED] = "✗"};
    const cJSON *row = NULL;
    size_t width = 0;

    cJSON_ArrayForEach (row, rows)
        width = MAX(width, strlen(text_or(json_string(row, "name"), "")));
    screen_begin_frame();
    screen_frame_line(PLAIN, "%s: %s (%" PRId64 "s)", follower->session->name, title,
                      (clock_steady_ms() - follower->started_ms) / SECOND_MS);
    cJSON_ArrayForEach (row, rows) {
        enum colour colour =
            screen_colour_of(json_string(row, "status"), json_string(row, "reason"));

        screen_frame_line(colour, "  %s %-*s  %s", marks[colour], (int)width,
                          text_or(json_string(row, "name"), ""),
                          text_or(json_string(row, "message"), ""));
    }
}

static void tell_if_new(struct follower *follower, const char *key, const char *name,
                        const char *text)
{
    if (!text_is_empty(text) && !text_equal(map_get(&follower->told, key), text))
        screen_line(PLAIN, "%s%s: %s", *key ? "  " : "", name, text);
    free(map_put(&follower->told, key, text_copy(text)));
}

static void show(struct follower *follower, const cJSON *object, enum progress progress)
{
    OWNED(free) char *title = headline(object, progress);
    const cJSON *rows = progress == PROGRESS_UNHEARD ? NULL : rows_of(object);
    const cJSON *row = NULL;

    if (screen_is_terminal()) {
        draw(follower, title, rows);
    } else if (progress != PROGRESS_UNHEARD ||
               clock_steady_ms() - follower->heard_ms > SILENCE_WORTH_TELLING_MS) {
        if (progress < PROGRESS_READY)
            tell_if_new(follower, "", follower->session->name, title);
        cJSON_ArrayForEach (row, rows)
            tell_if_new(follower, text_or(json_string(row, "name"), "-"),
                        text_or(json_string(row, "name"), ""), json_string(row, "message"));
    }
    fflush(stdout);
}

static void conclude(struct follower *follower, const cJSON *object, enum progress progress)
{
    struct session *session = follower->session;
    const char *message = message_of(object);
    OWNED(free) char *grant = granting_command(message);

    if (progress == PROGRESS_READY) {
        screen_line(GREEN, "%s: %s", session->name, message);
    } else if (progress == PROGRESS_AWAITS_APPROVAL) {
        screen_complain("%s: %s awaits approval: see kubectl evenkeel diff %s, then kubectl "
                        "evenkeel approve %s",
                        session->name, text_or(json_string(object, "status.desired.version"), ""),
                        session->name, session->name);
        session->exit_code = EXIT_AWAITS_APPROVAL;
    } else {
        screen_complain("%s: %s", session->name, message);
        session->exit_code = EXIT_FAILURE;
    }
    if (grant && progress == PROGRESS_FAILED && !json_get(object, "spec.kubeconfig")) {
        screen_complain("This grants the account every right %s:",
                        strstr(grant, " -n ") ? "in that namespace" : "in the cluster");
        screen_complain("  %s", grant);
    }
}

static struct error *look(struct follower *follower, cJSON **object, enum progress *progress)
{
    OWNED(error_free) struct error *error = session_get(follower->session, object);

    if (api_is_transient(error) && clock_steady_ms() - follower->answered_ms < OUTAGE_LIMIT_MS)
        return NULL;
    TRY(TAKE(error));
    follower->answered_ms = clock_steady_ms();
    if (!follower->has_asked)
        json_remove(json_get(*object, "metadata.annotations"), ANNOTATION_REFRESH);
    *progress = progress_of(*object, follower->before);
    if (*progress != PROGRESS_UNHEARD)
        follower->heard_ms = follower->answered_ms;
    show(follower, *object, *progress);
    if (*progress == PROGRESS_ROLLING_BACK)
        text_replace(&follower->rollback, text_copy(message_of(*object)));
    if (follower->answered_ms - follower->heard_ms > timing_ms(TIMING_OPERATOR_SILENCE))
        return error_new(
            "the operator does not answer: is it running? See kubectl -n evenkeel-system get pods");
    return NULL;
}

static struct error *poll_until_outcome(struct follower *follower)
{
    struct session *session = follower->session;

    for (;; usleep(POLL_US)) {
        OWNED(cJSON_Delete) cJSON *object = NULL;
        enum progress progress = PROGRESS_UNHEARD;

        TRY(look(follower, &object, &progress));

        bool is_late = clock_steady_ms() - follower->started_ms >= session->options.timeout_ms;

        /* The next attempt may begin before we have seen the end of the rollback. */
        if (follower->rollback && object && progress != PROGRESS_FAILED &&
            (is_late || progress != PROGRESS_ROLLING_BACK))
            return error_new("%s", follower->rollback);
        if (progress >= PROGRESS_READY) {
            conclude(follower, object, progress);
            return NULL;
        }
        if (is_late) {
            screen_complain("%s: timed out after %s: %s", session->name,
                            duration_text(session->options.timeout_ms).text,
                            progress == PROGRESS_UNHEARD ? "the operator has not answered"
                                                         : message_of(object));
            session->exit_code = EXIT_TIMED_OUT;
            return NULL;
        }
    }
}

static struct error *follow_as(struct session *session, const cJSON *before, bool has_asked)
{
    int64_t now_ms = clock_steady_ms();
    struct follower follower = {session, before, has_asked, now_ms, now_ms, .answered_ms = now_ms};
    struct error *error = poll_until_outcome(&follower);

    screen_keep_frame();
    map_clear(&follower.told, free);
    free(follower.rollback);
    return error;
}

struct error *follow(struct session *session, const cJSON *before)
{
    return follow_as(session, before, true);
}

static struct error *ask(const struct session *session, bool fresh_try)
{
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateObject();

    follow_ask(json_ensure_object(json_ensure_object(patch, "metadata"), "annotations"), fresh_try);
    return session_merge(session, patch);
}

struct error *run_wait(struct session *session)
{
    OWNED(cJSON_Delete) cJSON *object = NULL;

    TRY(session_get(session, &object));

    OWNED(error_free) struct error *error = ask(session, false);
    if (!api_is_forbidden(error))
        return error ? TAKE(error) : follow(session, NULL);
    screen_complain(
        "warning: you may not annotate %s, so a change to its sources may not have been seen yet",
        session->name);
    return follow_as(session, NULL, false);
}

struct error *run_reconcile(struct session *session)
{
    OWNED(cJSON_Delete) cJSON *before = NULL;

    TRY(session_get(session, &before));
    TRY(ask(session, true));
    return follow(session, before);
}
