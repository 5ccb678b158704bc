/* Which members may go on to their new revision. It is a function of the members and the time and
 * remembers nothing, so a restart cannot skip a wave. */
#pragma once

#include "evenkeel/base/list.h"
#include "evenkeel/controller/stackset/member.h"

struct rollout {
    /* From the spec. */
    int64_t max_concurrent; /* 0: a whole wave */
    int64_t max_unreachable;
    int64_t soak_ms;
    int64_t wall_ms;

    /* Results. */
    const struct member *halted_by; /* a member that has failed, or NULL */
    const struct member *soaking; /* the one whose soak ends next and holds others back, or NULL */
    int64_t soak_end_ms;          /* on the wall clock */
};

/* Numbers as numbers, then text, and unlabelled clusters last. */
int rollout_compare_waves(const char *a, const char *b);

/* Sorts the members by wave and name, and sets `approved` on those whose turn has come. */
void rollout_decide(struct rollout *rollout, struct list *members);
