/* How long a key that failed has to wait, with client-go's numbers: 5 ms doubling to 1000 s for
 * each key, and ten retries a second for all keys together after a burst of 100. The namespaces
 * that are retrying get equal parts of those. A zeroed one is ready for use. Not thread-safe. */
#pragma once

#include "evenkeel/base/map.h"

#include <stdint.h>

struct limiter {
    struct map failures;
    struct map buckets; /* by namespace, to the time at which it will be full again */
};

int64_t limiter_delay_ms(struct limiter *limiter, const char *key, int64_t now_ms);
void limiter_forget(struct limiter *limiter, const char *key);
void limiter_done(struct limiter *limiter);
