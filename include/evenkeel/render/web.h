/* Requests to the server of a source. Redirects are followed, and credentials stay with the origin
 * that they were given for. */
#pragma once

#include "evenkeel/base/json.h"
#include "evenkeel/base/map.h"

#include <curl/curl.h>

/* In the task's folder: the system's roots, and the source's own CA after them. */
#define CA_FILE "ca.pem"

struct web {
    CURL *easy;
    bool insecure; /* plain HTTP is allowed */
    bool has_ca_file;
    char *origin;
    char *authorization; /* for `origin`, or NULL */
};

struct web_query {
    const char *url;
    bool head_only;
    const char *header; /* a whole line, or NULL */
    const char *etag;   /* to answer 304 to, or NULL */
};

struct web_reply {
    long code;
    char *url;          /* after redirects */
    struct map headers; /* by their names in lower case */
    struct buffer body;
    bool delimited; /* the protocol would have shown it if the body had been cut off */
};

/* `credentials` has the keys of the source's Secret, and may be NULL. */
MUST_USE struct error *web_init(struct web *web, const cJSON *credentials, bool insecure);
void web_done(struct web *web);
DEFINE_OWNED_VALUE(web_done)

/* Takes over `authorization`, to be sent to the origin of `url` and to no other. */
void web_authorize(struct web *web, const char *url, char *authorization);
bool web_is_home(const struct web *web, const char *url);

/* The value of the header for `bearerToken`, or for `username` and `password`; else NULL. */
char *web_authorization(const cJSON *credentials);

/* Any answer is success. */
MUST_USE struct error *web_ask(struct web *web, struct web_query query, struct web_reply *reply);

/* NULL for 200 and 304. */
MUST_USE struct error *web_failure(const struct web_reply *reply);

/* The two together. */
MUST_USE struct error *web_get(struct web *web, struct web_query query, struct web_reply *reply);

/* The same, for a body that nothing else can vouch for. */
MUST_USE struct error *web_get_whole(struct web *web, struct web_query query,
                                     struct web_reply *reply);

void web_reply_done(struct web_reply *reply);
DEFINE_OWNED_VALUE(web_reply_done)
