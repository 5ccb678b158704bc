#include "evenkeel/base/clock.h"

#include "evenkeel/base/text.h"

#include <stdlib.h>
#include <time.h>

static int64_t read_clock_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

int64_t clock_steady_ms(void)
{
    return read_clock_ms(CLOCK_MONOTONIC) + 1;
}

int64_t clock_wall_ms(void)
{
    return read_clock_ms(CLOCK_REALTIME);
}

int64_t jitter_ms(int64_t least_ms)
{
    return least_ms + random() % (least_ms + 1);
}
