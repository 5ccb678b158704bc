#include "evenkeel/plan/polls.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/health.h"

#define FIRST_PAUSE_MS 250
#define BRISK_PAUSE_MS (2 * SECOND_MS)
#define BRISK_RUNS 150
#define SLOW_PAUSE_MS (15 * SECOND_MS)

static void poll_free(void *pointer)
{
    struct poll *poll = pointer;

    if (poll)
        free(poll->result.message);
    free(poll);
}

void polls_done(struct polls *polls)
{
    map_clear(&polls->by_place, poll_free);
}

void polls_select_attempt(struct polls *polls, const struct digest *revision, int64_t attempt)
{
    if (polls->attempt != attempt || !text_equal(polls->revision.text, revision->text))
        polls_done(polls);
    polls->revision = *revision;
    polls->attempt = attempt;
}

struct poll *polls_at(struct polls *polls, size_t action, size_t index)
{
    OWNED(free) char *place = text_format("%zu/%zu", action, index);

    return map_ensure(&polls->by_place, place, sizeof(struct poll));
}

void polls_forget(struct polls *polls, size_t action, size_t index)
{
    OWNED(free) char *place = text_format("%zu/%zu", action, index);

    poll_free(map_remove(&polls->by_place, place));
}

uint64_t polls_start(struct polls *polls, struct poll *poll, unsigned epoch)
{
    static _Atomic uint64_t last_run; /* of all Stacks, since one may succeed another of its name */

    poll->queued = true;
    poll->epoch = epoch;
    poll->run = ++last_run;
    polls->running++;
    return poll->run;
}

static void take_result(struct poll *poll, struct check_result result, int64_t now_ms)
{
    if (!result.presumed || poll->silent_since_ms == 0)
        poll->silent_since_ms = result.presumed ? now_ms : 0;
    if (result.presumed && now_ms - poll->silent_since_ms < SILENCE_PATIENCE_MS) {
        result.status = TRUTH_FALSE;
        text_replace(&result.message, text_copy("its controller has not reported on it yet"));
    }
    free(poll->result.message);
    poll->result = result;
    poll->run = 0;
    poll->due_ms = now_ms + backoff_ms(FIRST_PAUSE_MS, poll->runs,
                                       poll->runs < BRISK_RUNS ? BRISK_PAUSE_MS : SLOW_PAUSE_MS);
    poll->runs++;
    if (result.status == TRUTH_TRUE) {
        poll->due_ms = NEVER_MS;
        poll->runs = 0;
    }
}

void polls_hear(struct polls *polls, uint64_t run, struct check_result result, int64_t now_ms)
{
    if (result.message && polls->running > 0)
        polls->running--;
    MAP_FOREACH (slot, &polls->by_place) {
        struct poll *poll = slot->value;

        if (poll->run != run)
            continue;
        poll->queued = false;
        if (result.message)
            take_result(poll, result, now_ms);
        return;
    }
    free(result.message);
}
