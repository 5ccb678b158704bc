/* What a cluster is and serves, as a Helm chart wants to know it. */
#pragma once

#include "evenkeel/kube/client.h"

/* Sets `kubeVersion`, and `apiVersions` with each "GROUP/VERSION" and "GROUP/VERSION/Kind". */
MUST_USE struct error *capabilities_read(struct client client, cJSON *into);
