/* What identifies an object whatever its API version: "GROUP/Kind/NAMESPACE/NAME". The group and
 * the namespace may be empty, and no part holds a slash. */
#pragma once

#include <stdbool.h>

char *key_new(const char *group, const char *kind, const char *namespace, const char *name);
char *key_for(const char *api_version, const char *kind, const char *namespace, const char *name);
bool key_is_valid(const char *key);

char *key_group(const char *key);
char *key_kind(const char *key);
char *key_type(const char *key); /* "GROUP/Kind" */
char *key_namespace(const char *key);

/* These two lend from the key. */
const char *key_location(const char *key); /* "NAMESPACE/NAME" */
const char *key_name(const char *key);

/* For people: "Deployment/web", and the namespace after it unless that is `home`. */
char *key_label(const char *key, const char *home);
