#include "evenkeel/kube/discovery.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/map.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#define TIMEOUT_MS (5 * SECOND_MS)
#define TRUST_FOUND_MS (10 * MINUTE_MS)
#define TRUST_MISSING_MS 20

/* A failure is believed for this many times as long as it took to get. That way an API that hangs
 * delays only a small share of the passes that need it. */
#define TRUST_FAILURE_FACTOR 10

struct group_version {
    struct map kinds; /* to the struct resource, which `interned` owns */
    struct error *failure;
    int64_t fetched_ms;
    int64_t ask_again_ms; /* about a kind that is not in `kinds` */
};

struct discovery {
    struct client client;
    struct lock lock;
    struct map group_versions;
    struct map interned;
    struct map strings;
};

struct discovery *discovery_new(struct transport *transport)
{
    struct discovery *discovery = xcalloc(1, sizeof *discovery);

    discovery->client.transport = transport;
    lock_init(&discovery->lock, LOCK_DISCOVERY);
    return discovery;
}

static void group_version_free(void *pointer)
{
    struct group_version *known = pointer;

    if (!known)
        return;
    map_done(&known->kinds);
    error_free(known->failure);
    free(known);
}

void discovery_free(struct discovery *discovery)
{
    if (!discovery)
        return;
    map_clear(&discovery->group_versions, group_version_free);
    map_clear(&discovery->interned, free);
    map_done(&discovery->strings);
    lock_done(&discovery->lock);
    free(discovery);
}

static struct resource *intern(struct discovery *discovery, struct resource resource)
{
    OWNED(free)
    char *key = text_format("%s %s %s %d %d", resource.api_version, resource.kind, resource.plural,
                            resource.namespaced, resource.has_status);
    struct map_slot *slot = map_slot(&discovery->interned, key);

    if (!slot->value) {
        resource.api_version = map_slot(&discovery->strings, resource.api_version)->key;
        resource.kind = map_slot(&discovery->strings, resource.kind)->key;
        resource.plural = map_slot(&discovery->strings, resource.plural)->key;
        slot->value = xmalloc(sizeof resource);
        *(struct resource *)slot->value = resource;
    }
    return slot->value;
}

static void remember(struct discovery *discovery, const char *api_version,
                     struct group_version *known, const cJSON *resources)
{
    LOCK(&discovery->lock);
    const cJSON *listed = NULL;

    cJSON_ArrayForEach (listed, resources) {
        struct resource resource = {
            .api_version = api_version,
            .kind = json_string(listed, "kind"),
            .plural = json_string(listed, "name"),
            .namespaced = json_bool(listed, "namespaced", false),
        };

        if (!resource.kind || !resource.plural || text_contains(resource.plural, "/"))
            continue;

        OWNED(free) char *status = text_format("%s/status", resource.plural);
        resource.has_status = json_find(resources, "name", status) != NULL;
        map_put(&known->kinds, resource.kind, intern(discovery, resource));
    }
    group_version_free(map_put(&discovery->group_versions, api_version, known));
}

static struct error *ask(struct discovery *discovery, const char *path, cJSON **answer)
{
    struct request *request = request_new("GET", path, DETAIL_FULL);

    request->timeout_ms = TIMEOUT_MS;
    return client_run(discovery->client, request, answer);
}

static void fetch(struct discovery *discovery, const char *api_version)
{
    OWNED(free) char *path = api_version_path(api_version);
    OWNED(cJSON_Delete) cJSON *answer = NULL;
    struct group_version *known = xcalloc(1, sizeof *known);
    int64_t asked_ms = clock_steady_ms();

    known->failure = error_wrap(ask(discovery, path, &answer), "discovering %s", api_version);
    known->fetched_ms = clock_steady_ms();
    known->ask_again_ms = known->fetched_ms + TRUST_MISSING_MS;
    if (api_is_not_found(known->failure))
        error_replace(&known->failure, NULL);
    if (known->failure)
        known->ask_again_ms += TRUST_FAILURE_FACTOR * (known->fetched_ms - asked_ms);
    remember(discovery, api_version, known, json_member(answer, "resources"));
}

/* False if nothing is known that can be trusted at `now_ms`. */
static bool recall(struct discovery *discovery, const char *api_version, const char *kind,
                   int64_t now_ms, const struct resource **resource, struct error **error)
{
    LOCK(&discovery->lock);
    const struct group_version *known = map_get(&discovery->group_versions, api_version);
    const struct resource *found = known ? map_get(&known->kinds, kind) : NULL;

    if (!known || now_ms >= (found ? known->fetched_ms + TRUST_FOUND_MS : known->ask_again_ms))
        return false;
    if (found)
        *resource = found;
    else if (known->failure)
        *error = error_copy(known->failure);
    else
        *error =
            error_of_kind(ERROR_NOT_FOUND, "the cluster has no kind %s in %s", kind, api_version);
    return true;
}

struct error *discovery_find(struct discovery *discovery, const char *api_version, const char *kind,
                             const struct resource **resource)
{
    int64_t now_ms = clock_steady_ms();
    struct error *error = NULL;

    while (!recall(discovery, api_version, kind, now_ms, resource, &error))
        fetch(discovery, api_version);
    return error;
}

struct error *discovery_find_any_version(struct discovery *discovery, const char *api_version,
                                         const char *kind, const struct resource **resource)
{
    OWNED(error_free)
    struct error *missing = discovery_find(discovery, api_version, kind, resource);

    if (!api_is_not_found(missing))
        return TAKE(missing);

    OWNED(free) char *group = api_version_group(api_version);
    OWNED(free) char *escaped = text_url_escape(group);
    OWNED(free) char *path = text_format("/apis/%s", escaped);
    OWNED(cJSON_Delete) cJSON *answer = NULL;
    OWNED(error_free) struct error *error = *group ? ask(discovery, path, &answer) : NULL;
    const cJSON *version = NULL;

    if (error && !api_is_not_found(error))
        return error_wrap(TAKE(error), "discovering %s", group);
    cJSON_ArrayForEach (version, json_member(answer, "versions")) {
        const char *other = text_or(json_string(version, "groupVersion"), api_version);

        error_replace(&error, discovery_find(discovery, other, kind, resource));
        if (!api_is_not_found(error))
            return TAKE(error);
    }
    return TAKE(missing);
}

void discovery_forget(struct discovery *discovery, const char *api_version)
{
    LOCK(&discovery->lock);

    group_version_free(map_remove(&discovery->group_versions, api_version));
}
