/* CustomResourceDefinitions, where discovery cannot tell: it leaves out one that serves no version.
 */
#pragma once

#include "evenkeel/kube/client.h"

MUST_USE struct error *definition_exists(struct client client, const char *group, const char *kind,
                                         bool *exists);
