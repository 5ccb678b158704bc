/* Talking to one repository of an OCI registry, with whichever authentication it asks for. */
#pragma once

#include "evenkeel/render/web.h"

struct reference {
    char *host;
    char *repository;
    char *target; /* a digest, else a tag */
};

/* Takes what `docker pull` takes, and "oci://" before it. */
MUST_USE struct error *reference_parse(const char *image, struct reference *reference);
void reference_done(struct reference *reference);
DEFINE_OWNED_VALUE(reference_done)

struct registry {
    struct web *web;
    char *base;  /* "https://HOST/v2/REPOSITORY/" */
    char *login; /* an Authorization from the Secret, or NULL */
    char *scope;
};

void registry_init(struct registry *registry, struct web *web, const struct reference *reference,
                   const cJSON *credentials);
void registry_done(struct registry *registry);
DEFINE_OWNED_VALUE(registry_done)

/* The query's URL is relative to the repository. */
MUST_USE struct error *registry_get(struct registry *registry, struct web_query query,
                                    struct web_reply *reply);
