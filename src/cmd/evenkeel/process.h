/* The life of the operator: connect, stand by, lead, stop. */
#pragma once

#include "evenkeel/task/nats.h"

struct options {
    const char *kubeconfig;
    const char *context;
    const char *listen;
    bool leader_elect;
    unsigned workers;
    struct nats_options nats;
};

/* Returns at SIGTERM or SIGINT, or with an error if it cannot start or loses the Lease. */
MUST_USE struct error *process_live(const struct options *options);
