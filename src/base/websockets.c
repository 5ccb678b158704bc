#include "evenkeel/base/websockets.h"

#include "evenkeel/base/lock.h"
#include "evenkeel/base/memory.h"

#include <libwebsockets.h>
#include <pthread.h>

static struct lock lock = LOCK_INITIALIZER(LOCK_WEBSOCKETS);

struct lws_context *websockets_new(struct lws_context_creation_info *settings)
{
    static bool silenced;
    LOCK(&lock);

    if (!silenced)
        lws_set_log_level(0, NULL);
    silenced = true;
    settings->uid = -1;
    settings->gid = -1;

    /* Left unset, it would obey http_proxy, and without regard for no_proxy. */
    if (!settings->http_proxy_address)
        settings->http_proxy_address = "";
    return must_allocate(lws_create_context(settings));
}

void websockets_free(struct lws_context *context)
{
    LOCK(&lock);

    lws_context_destroy(context);
}
