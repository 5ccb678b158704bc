/* Runs one check against the cluster. It may take as long as an exec, so it is not for workers. */
#pragma once

#include "evenkeel/kube/discovery.h"
#include "evenkeel/payload/check.h"

struct check_result probe_run(struct client account, struct discovery *discovery,
                              const cJSON *check);
