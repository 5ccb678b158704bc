/* A kind as the API server serves it at one version, and the paths that lead to it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct resource {
    const char *api_version;
    const char *kind;
    const char *plural;
    bool namespaced;
    bool has_status; /* as a subresource */
};

/* The kinds that the operator uses for itself, which need no discovery. */
extern const struct resource resource_config_maps;
extern const struct resource resource_secrets;
extern const struct resource resource_events;
extern const struct resource resource_namespaces;
extern const struct resource resource_pods;
extern const struct resource resource_autoscalers;
extern const struct resource resource_definitions;

/* "apps" for "apps/v1", and "" for "v1". */
char *api_version_group(const char *api_version);
char *api_version_path(const char *api_version);

/* Without a name, the collection; without a namespace, across all of them. */
char *resource_path(const struct resource *resource, const char *namespace, const char *name);

/* 0 for NULL, and for a server whose versions are no numbers. */
uint64_t resource_version_number(const char *text);
