#include "evenkeel/runtime/limiter.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/thread.h"

#define FIRST_DELAY_MS 5
#define LONGEST_DELAY_MS (1000 * SECOND_MS)
#define TOKEN_MS ((int64_t)100)
#define BURST 100

/* Without a bound, the retries of a long outage would delay others for long after it. */
#define LONGEST_SHARED_DELAY_MS (15 * SECOND_MS)

static int64_t key_delay_ms(struct limiter *limiter, const char *key)
{
    unsigned *failures = map_ensure(&limiter->failures, key, sizeof *failures);

    return backoff_ms(FIRST_DELAY_MS, (*failures)++, LONGEST_DELAY_MS);
}

static void drop_full_buckets(struct limiter *limiter, int64_t now_ms)
{
    MAP_FOREACH (slot, &limiter->buckets)
        if (*(const int64_t *)slot->value <= now_ms)
            free(map_remove(&limiter->buckets, slot->key));
}

static int64_t shared_delay_ms(struct limiter *limiter, const char *key, int64_t now_ms)
{
    OWNED(free) char *namespace = tenant_namespace(key);

    drop_full_buckets(limiter, now_ms);

    int64_t *full_at_ms = map_ensure(&limiter->buckets, namespace, sizeof *full_at_ms);
    *full_at_ms = MAX(*full_at_ms, now_ms) + TOKEN_MS * (int64_t)map_count(&limiter->buckets);
    *full_at_ms = MIN(*full_at_ms, now_ms + BURST * TOKEN_MS + LONGEST_SHARED_DELAY_MS);
    return *full_at_ms - now_ms - BURST * TOKEN_MS;
}

int64_t limiter_delay_ms(struct limiter *limiter, const char *key, int64_t now_ms)
{
    int64_t own_ms = key_delay_ms(limiter, key);
    int64_t shared_ms = shared_delay_ms(limiter, key, now_ms);

    return MAX(own_ms, shared_ms);
}

void limiter_forget(struct limiter *limiter, const char *key)
{
    free(map_remove(&limiter->failures, key));
}

void limiter_done(struct limiter *limiter)
{
    map_clear(&limiter->failures, free);
    map_clear(&limiter->buckets, free);
}
