#include "evenkeel/runtime/limiter.h"

#include "evenkeel/base/clock.h"

#define FIRST_DELAY_MS 5
#define LONGEST_DELAY_MS (1000 * SECOND_MS)
#define TOKEN_MS ((int64_t)100)
#define BURST 100

static int64_t key_delay_ms(struct limiter *limiter, const char *key)
{
    unsigned *failures = map_ensure(&limiter->failures, key, sizeof *failures);

    return backoff_ms(FIRST_DELAY_MS, (*failures)++, LONGEST_DELAY_MS);
}

static int64_t shared_delay_ms(struct limiter *limiter, int64_t now_ms)
{
    limiter->bucket_full_at_ms = MAX(limiter->bucket_full_at_ms, now_ms) + TOKEN_MS;
    return limiter->bucket_full_at_ms - now_ms - BURST * TOKEN_MS;
}

int64_t limiter_delay_ms(struct limiter *limiter, const char *key, int64_t now_ms)
{
    int64_t own_ms = key_delay_ms(limiter, key);
    int64_t shared_ms = shared_delay_ms(limiter, now_ms);

    return MAX(own_ms, shared_ms);
}

void limiter_forget(struct limiter *limiter, const char *key)
{
    free(map_remove(&limiter->failures, key));
}

void limiter_done(struct limiter *limiter)
{
    map_clear(&limiter->failures, free);
}
