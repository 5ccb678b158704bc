/* URLs, as libcurl reads them. */
#pragma once

#include "evenkeel/base/error.h"

struct url {
    char *scheme;
    char *host; /* with no brackets */
    int port;   /* the scheme's, if none is given */
    char *path;
    bool has_password;
};

MUST_USE struct error *url_parse(const char *text, struct url *url);

/* `link` as seen from `base`, or NULL if that is no URL. */
char *url_resolve(const char *base, const char *link);

void url_done(struct url *url);
DEFINE_OWNED_VALUE(url_done)
