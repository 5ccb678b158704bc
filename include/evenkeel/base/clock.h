/* The two clocks, in milliseconds. */
#pragma once

#include "evenkeel/base/duration.h"

/* For deadlines and delays: it never jumps, and is always above 0. */
int64_t clock_steady_ms(void);

/* Since 1970, for times that are shown or stored. */
int64_t clock_wall_ms(void);

/* A random duration from `least_ms` up to twice that. */
int64_t jitter_ms(int64_t least_ms);
