#include "evenkeel/controller/stackset/rollout.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/map.h"
#include "evenkeel/base/text.h"

#include <stdlib.h>
#include <string.h>

/* What the waves that have been gone through vouch for. */
struct precedent {
    bool blocked;
    int64_t unreachable;
    bool wave_has_exempt; /* of the wave being gone through */
    bool wave_has_ready;
    const char *sources; /* that all of them have, or NULL while there are none */
    const struct member *last_ready;
};

static bool as_number(const char *text, double *number)
{
    char *end = NULL;

    *number = strtod(text, &end);
    return *text && !*end && !text[strspn(text, "0123456789.")];
}

int rollout_compare_waves(const char *a, const char *b)
{
    double number_a = 0;
    double number_b = 0;

    if (!a || !b)
        return !a - !b;

    bool a_is_number = as_number(a, &number_a);
    bool b_is_number = as_number(b, &number_b);
    if (a_is_number && b_is_number)
        return (number_a > number_b) - (number_a < number_b);
    return a_is_number != b_is_number ? b_is_number - a_is_number : strcmp(a, b);
}

static int in_order_of_rollout(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    int order = rollout_compare_waves(a->wave, b->wave);

    return order != 0 ? order : strcmp(a->cluster, b->cluster);
}

static void count_in(struct precedent *precedent, const struct member *member)
{
    precedent->unreachable += member->standing == STANDING_UNREACHABLE;
    precedent->wave_has_exempt |= member->standing == STANDING_EXEMPT;
    precedent->wave_has_ready |= member->standing == STANDING_READY;
    if (member->standing == STANDING_UNREACHABLE || member->standing == STANDING_EXEMPT)
        return;
    if (member->standing != STANDING_READY ||
        (precedent->sources && !text_equal(precedent->sources, member->sources)))
        precedent->blocked = true;
    precedent->sources = member->sources;
    if (!precedent->last_ready || member->ready_since_ms > precedent->last_ready->ready_since_ms)
        precedent->last_ready = member;
}

/* To pin the one canary, after it has failed, must not let the revision through to the next wave.
 */
static struct precedent end_wave(struct precedent *precedent)
{
    precedent->blocked |= precedent->wave_has_exempt && !precedent->wave_has_ready;
    precedent->wave_has_exempt = false;
    precedent->wave_has_ready = false;
    return *precedent;
}

static bool is_vouched_for(struct rollout *rollout, const struct precedent *earlier,
                           const struct member *member)
{
    if (earlier->blocked || earlier->unreachable > rollout->max_unreachable)
        return false;
    if (!earlier->last_ready)
        return true;
    if (!text_equal(earlier->sources, member->sources))
        return false;

    /* The time is in whole seconds, and may be up to one too early. */
    int64_t end_ms = earlier->last_ready->ready_since_ms + SECOND_MS + rollout->soak_ms;
    if (rollout->soak_ms == 0 || end_ms <= rollout->wall_ms)
        return true;
    if (!rollout->soaking) {
        rollout->soaking = earlier->last_ready;
        rollout->soak_end_ms = end_ms;
    }
    return false;
}

void rollout_decide(struct rollout *rollout, struct list *members)
{
    /* Only these are halted: other sources are a new revision, which may be the fix. */
    OWNED(map_done) struct map failed_sources = {0};
    struct precedent so_far = {0};
    struct precedent earlier = {0};
    const struct member *previous = NULL;
    int64_t updating = 0;
    bool may_go = true;

    list_sort(members, in_order_of_rollout);
    LIST_FOREACH (struct member, member, members) {
        may_go &= !member->unreported;
        updating += member->standing == STANDING_UPDATING;
        if (member->standing != STANDING_FAILED)
            continue;
        may_go &= member->sources != NULL;
        map_slot(&failed_sources, text_or(member->sources, ""));
        if (!rollout->halted_by)
            rollout->halted_by = member;
    }
    LIST_FOREACH (struct member, member, members) {
        if (previous && rollout_compare_waves(previous->wave, member->wave) != 0)
            earlier = end_wave(&so_far);
        previous = member;
        count_in(&so_far, member);

        /* To pin a member is to ask for that revision by hand. */
        if (member->standing == STANDING_EXEMPT)
            member->approved =
                member_wants_approval(member) && !json_bool(member->stack, "suspend", false);
        if (member->standing == STANDING_AWAITING && may_go &&
            !map_has(&failed_sources, member->sources) &&
            (rollout->max_concurrent == 0 || updating < rollout->max_concurrent) &&
            is_vouched_for(rollout, &earlier, member)) {
            member->approved = true;
            updating++;
        }
    }
}
