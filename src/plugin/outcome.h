/* What a Stack's or a StackSet's status says about the change that is being followed. */
#pragma once

#include "evenkeel/base/json.h"

enum progress {
    PROGRESS_UNHEARD, /* the operator has not seen the change */
    PROGRESS_UNDER_WAY,
    PROGRESS_ROLLING_BACK,
    PROGRESS_READY,
    PROGRESS_FAILED,
    PROGRESS_AWAITS_APPROVAL,
};

/* `before` is as for follow(). */
enum progress progress_of(const cJSON *object, const cJSON *before);

/* The command that grants what a refusal in `message` says is lacking, or NULL. */
char *granting_command(const char *message);
