/* Where a download may not go: link-local addresses, at which clouds hand out the node's own
 * credentials to whoever asks. */
#pragma once

#include "evenkeel/base/error.h"

#include <sys/socket.h>

bool address_is_link_local(const struct sockaddr *address);

/* For a host that is written as a number, in any of the forms that a resolver takes. */
bool address_text_is_link_local(const char *host);

/* For a program that makes its own connections: resolves the host, and gives its addresses joined
 * by commas. A host that only a proxy can resolve gives none. */
MUST_USE struct error *address_resolve(const char *host, char **addresses);

MUST_USE struct error *address_refusal(const char *host);
