/* Versions and ranges, as Helm has them: 1.2.3, 1.2.x, ~1.2, ^1.2, >=1.2 <2, 1.2 - 1.4, and
 * alternatives joined by ||. A pre-release is in a range only if the range names one. */
#pragma once

#include <stdbool.h>

bool semver_range_is_valid(const char *range);

/* Whether `candidate` is a version in the range, and higher than `best`, which may be NULL. */
bool semver_is_better(const char *candidate, const char *best, const char *range);
