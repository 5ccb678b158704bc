#include "evenkeel/kube/window.h"

#include "evenkeel/base/duration.h"
#include "evenkeel/base/thread.h"

#include <assert.h>
#include <utlist.h>

/* A request that waits for a webhook holds one of the API server's seats, and an idle server has
 * only a few dozen for all service accounts. So this is all that a namespace gets at first. */
#define NARROW 4

/* For all the namespaces whose answers are slow, together. With fewer, a large Stack behind a slow
 * webhook would miss its timeout. */
#define WIDEST_SLOW 16

/* That one route is prompt says nothing about the webhooks on the next. */
#define WIDEST_UNTRIED WIDEST_SLOW

/* Two rounds of prompt answers open the window fully. */
#define GROWTH_FACTOR 4

/* Enough to keep the API server busy, and few enough to leave room on the connection. */
#define WIDEST 64

/* Whatever is in flight stands before the next repair in the server's queue. One batch may fill it,
 * since that is soon over; several at once mean that the load will last. */
#define WIDEST_SHARED 24

/* A batch with nothing in flight may exceed its namespace's share by up to this many requests, so
 * that a Stack does not wait for the answers to its neighbours. */
#define OVERDRAFT 8

/* Reads pass no admission webhook, so they show how fast the server itself is. An answer is slow
 * if it takes several times as long as they do, within these bounds. */
#define SLOW_FACTOR 4
#define SLOW_LEAST_MS 500
#define SLOW_MOST_MS (4 * SECOND_MS)

/* The 429s of one round come together, and count once. For a while after one, the window grows by
 * one request in each round. */
#define THROTTLE_ROUND_MS 200
#define THROTTLE_MEMORY_MS (10 * SECOND_MS)

/* A width that has not been used for this long says nothing about the next batch. */
#define FORGET_MS SECOND_MS

struct window_share {
    struct window *window;
    struct window_batch *batches; /* in the order of their turns */
    struct window_place *places;  /* the oldest first */
    size_t batch_count;
    size_t in_flight;
    size_t width;

    uint64_t prompt_route;    /* of the last answer, or 0 if that was slow */
    size_t untried_in_flight; /* sent on any other route */

    /* A round is the requests that were in flight when another one had to wait. */
    size_t left_in_round;
    bool round_is_prompt;
    bool round_is_throttled;

    bool was_slow;        /* and no prompt round has ended since */
    int64_t throttled_ms; /* 0 if never */
    int64_t wide_ms;      /* when it last had more than NARROW requests in flight */
    int64_t left_ms;      /* when a batch last left */
};

void window_done(struct window *window)
{
    map_clear(&window->shares, free);
}

int64_t window_slow_ms(const struct window *window)
{
    int64_t slow_ms = SLOW_FACTOR * window->read_ms;

    return MIN(MAX(slow_ms, SLOW_LEAST_MS), SLOW_MOST_MS);
}

static void drop_idle_shares(struct window *window, int64_t now_ms)
{
    MAP_FOREACH (slot, &window->shares) {
        const struct window_share *share = slot->value;

        if (share->batch_count == 0 && now_ms - share->left_ms >= FORGET_MS)
            free(map_remove(&window->shares, slot->key));
    }
}

void window_join(struct window *window, struct window_batch *batch, const char *tenant,
                 int64_t now_ms)
{
    OWNED(free) char *namespace = tenant_namespace(tenant);

    drop_idle_shares(window, now_ms);

    struct window_share *share = map_ensure(&window->shares, namespace, sizeof *share);
    if (!share->window)
        *share = (struct window_share){.window = window, .width = NARROW};
    if (now_ms - share->wide_ms >= FORGET_MS)
        share->width = MIN(share->width, NARROW);
    batch->share = share;
    DL_APPEND(share->batches, batch);
    share->batch_count++;
}

void window_leave(struct window_batch *batch, int64_t now_ms)
{
    struct window_share *share = batch->share;

    assert(batch->in_flight == 0);
    DL_DELETE(share->batches, batch);
    share->batch_count--;
    share->left_ms = now_ms;
}

static bool is_overdue(const struct window_place *place, int64_t now_ms)
{
    return now_ms - place->sent_ms >= window_slow_ms(place->batch->share->window);
}

static bool is_slow(const struct window_share *share, int64_t now_ms)
{
    return share->was_slow || (share->places && is_overdue(share->places, now_ms));
}

/* The slow namespaces divide one allowance among them, and the prompt ones another. */
static size_t limit_of(const struct window_share *share, int64_t now_ms)
{
    bool slow = is_slow(share, now_ms);
    size_t namespaces = 1;
    size_t batches = share->batch_count;

    MAP_FOREACH (slot, &share->window->shares) {
        const struct window_share *other = slot->value;

        if (other != share && other->batch_count > 0 && is_slow(other, now_ms) == slow) {
            namespaces++;
            batches += other->batch_count;
        }
    }

    size_t allowance = batches == 1 ? WIDEST : WIDEST_SHARED;
    size_t part = MAX((slow ? WIDEST_SLOW : allowance) / namespaces, 1);
    return MIN(share->width, part);
}

static bool has_room(const struct window_share *share, const struct window_batch *batch,
                     int64_t now_ms)
{
    if (batch->in_flight == 0)
        return share->in_flight < limit_of(share, now_ms) + OVERDRAFT;
    if (batch->next_route != share->prompt_route && share->untried_in_flight >= WIDEST_UNTRIED)
        return false;
    return share->in_flight < limit_of(share, now_ms);
}

/* The first of the waiting batches that have the fewest requests in flight, or NULL. */
static struct window_batch *choose_batch(const struct window_share *share)
{
    struct window_batch *chosen = NULL;
    struct window_batch *batch = NULL;

    DL_FOREACH (share->batches, batch) {
        if (batch->unsent > 0 && (!chosen || batch->in_flight < chosen->in_flight))
            chosen = batch;
        if (chosen && chosen->in_flight == 0)
            break;
    }
    return chosen;
}

static void begin_round(struct window_share *share)
{
    struct window_place *place = NULL;

    DL_FOREACH (share->places, place)
        place->in_round = true;
    share->left_in_round = share->in_flight;
    share->round_is_prompt = true;
    share->round_is_throttled = false;
}

static void end_round(struct window_share *share, int64_t now_ms)
{
    bool is_cautious =
        share->throttled_ms != 0 && now_ms - share->throttled_ms < THROTTLE_MEMORY_MS;
    size_t grown = is_cautious ? share->width + 1 : share->width * GROWTH_FACTOR;

    if (share->round_is_throttled)
        return;
    share->was_slow = !share->round_is_prompt;
    share->width = MIN(grown, share->was_slow ? WIDEST_SLOW : WIDEST);
    share->wide_ms = now_ms;
}

static void move_to_end(struct window_share *share, struct window_batch *batch)
{
    DL_DELETE(share->batches, batch);
    DL_APPEND(share->batches, batch);
}

struct window_place *window_admit(struct window_share *share, int64_t now_ms)
{
    struct window_batch *batch = choose_batch(share);

    if (!batch)
        return NULL;
    if (!has_room(share, batch, now_ms)) {
        if (share->left_in_round == 0)
            begin_round(share);
        return NULL;
    }

    struct window_place *place = xmalloc(sizeof *place);
    *place = (struct window_place){
        .batch = batch,
        .route = batch->next_route,
        .sent_ms = now_ms,
        .is_untried = batch->next_route != share->prompt_route,
    };
    share->untried_in_flight += place->is_untried;
    DL_APPEND(share->places, place);
    batch->unsent--;
    batch->in_flight++;
    if (++share->in_flight > NARROW)
        share->wide_ms = now_ms;
    return place;
}

/* One quick read shows that the server is fast. One slow read may be an aggregated API's fault. */
static void note_read(struct window *window, int64_t took_ms)
{
    int64_t before_ms = window->read_ms;

    if (before_ms != 0 && took_ms > before_ms)
        window->read_ms = before_ms + (took_ms - before_ms) / 4;
    else
        window->read_ms = MAX(took_ms, 1);
}

void window_release(struct window_place *place, bool was_successful_read, int64_t now_ms)
{
    struct window_share *share = place->batch->share;

    if (was_successful_read)
        note_read(share->window, now_ms - place->sent_ms);
    share->prompt_route = place->route;
    if (is_overdue(place, now_ms)) {
        share->was_slow = true;
        share->round_is_prompt = false;
        share->prompt_route = 0;
        share->width = MIN(share->width, WIDEST_SLOW);
    }
    if (place->in_round && --share->left_in_round == 0)
        end_round(share, now_ms);
    DL_DELETE(share->places, place);
    share->in_flight--;
    share->untried_in_flight -= place->is_untried;
    place->batch->in_flight--;
    move_to_end(share, place->batch);
    free(place);
}

void window_throttle(const struct window_place *place, int64_t now_ms)
{
    struct window_share *share = place->batch->share;
    size_t used = MIN(share->width, share->in_flight);

    share->round_is_throttled = true;
    if (share->throttled_ms != 0 && now_ms - share->throttled_ms < THROTTLE_ROUND_MS)
        return;
    share->width = MAX(used / 2, 1);
    share->throttled_ms = now_ms;
}
