#include "evenkeel/kube/client.h"

#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"

#include <unistd.h>

#define CONFLICT_TRIES 5
#define CONFLICT_PAUSE_US 10000

struct error *client_run(struct client client, struct request *request, cJSON **response)
{
    OWNED(request_free) struct request *owned = request;
    OWNED(list_done) struct list one = {0};

    list_add(&one, owned);
    client_run_all(client, &one);
    return request_result(owned, response);
}

struct error *client_get(struct client client, const char *path, enum detail detail, cJSON **object)
{
    return client_run(client, request_new("GET", path, detail), object);
}

struct error *client_list(struct client client, const char *path, const char *selector,
                          enum detail detail, cJSON **items)
{
    OWNED(cJSON_Delete) cJSON *all = cJSON_CreateArray();
    OWNED(free) char *next_page = NULL;

    do {
        OWNED(cJSON_Delete) cJSON *page = NULL;
        struct request *request = request_new("GET", path, detail);

        request_add_query(request, "labelSelector", selector);
        request_add_query(request, "limit", "500");
        request_add_query(request, "continue", next_page);
        TRY(client_run(client, request, &page));

        cJSON *found = json_member(page, "items");
        while (found && found->child)
            cJSON_AddItemToArray(all, cJSON_DetachItemViaPointer(found, found->child));
        text_replace(&next_page, text_copy(json_string(page, "metadata.continue")));
    } while (!text_is_empty(next_page));

    *items = TAKE(all);
    return NULL;
}

static struct error *update_once(struct client client, const char *path, enum detail detail,
                                 client_edit edit, void *context, cJSON **result)
{
    OWNED(cJSON_Delete) cJSON *latest = result ? TAKE(*result) : NULL;
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateArray();
    bool is_fresh = !latest;

    if (is_fresh)
        TRY(client_get(client, path, detail, &latest));
    TRY(edit(context, latest, patch));
    if (!patch->child && !is_fresh)
        return update_once(client, path, detail, edit, context,
                           result); /* only a write would have found it stale */
    if (!patch->child) {
        if (result)
            *result = TAKE(latest);
        return NULL;
    }
    /* A patch, because a PUT would send back what we never meant to touch. */
    patch_add(patch, "replace", "/metadata/resourceVersion",
              cJSON_Duplicate(json_get(latest, "metadata.resourceVersion"), false));
    return client_run(client, request_new_patch(path, MEDIA_JSON_PATCH, patch, detail), result);
}

struct error *client_update(struct client client, const char *path, enum detail detail,
                            client_edit edit, void *context, cJSON **result)
{
    for (int tries = 1;; tries++) {
        struct error *error = update_once(client, path, detail, edit, context, result);

        if (!api_is_conflict(error) || tries == CONFLICT_TRIES)
            return error;
        error_free(error);
        usleep(CONFLICT_PAUSE_US);
    }
}
