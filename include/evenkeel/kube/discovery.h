/* Which kinds the API server serves. It is asked about one group and version at a time, so that
 * a dead APIService fails only its own kinds. For any worker; resources live as long as it does. */
#pragma once

#include "evenkeel/kube/client.h"
#include "evenkeel/kube/resource.h"

struct discovery;

struct discovery *discovery_new(struct transport *transport);
void discovery_free(struct discovery *discovery);

/* Not found means that the server has said that it serves no such kind at this version. */
MUST_USE struct error *discovery_find(struct discovery *discovery, const char *api_version,
                                      const char *kind, const struct resource **resource);

/* The same, but settles for another version of the group. */
MUST_USE struct error *discovery_find_any_version(struct discovery *discovery,
                                                  const char *api_version, const char *kind,
                                                  const struct resource **resource);

/* For when the server has contradicted what it said before. */
void discovery_forget(struct discovery *discovery, const char *api_version);
