/* The life of the operator: connect, stand by, lead, stop. */
#pragma once

#include "evenkeel/base/error.h"

#include <stdbool.h>

struct options {
    const char *kubeconfig;
    const char *context;
    const char *listen;
    bool leader_elect;
    unsigned workers;
    const char *print_only;
};

/* Returns at SIGTERM or SIGINT, or with an error if it cannot start or loses the Lease. */
MUST_USE struct error *process_live(const struct options *options);
