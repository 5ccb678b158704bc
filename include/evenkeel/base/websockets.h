/* libwebsockets contexts. Each belongs to one thread, but making and destroying them touches the
 * library's globals, so these take turns. */
#pragma once

#include <libwebsockets.h>

struct lws_context *websockets_new(struct lws_context_creation_info *settings);
void websockets_free(struct lws_context *context);
