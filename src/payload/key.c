#include "evenkeel/payload/key.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/resource.h"

#include <string.h>

enum part {
    PART_GROUP,
    PART_KIND,
    PART_NAMESPACE,
    PART_NAME,
};

static const char *start_of(const char *key, enum part part)
{
    for (unsigned i = 0; key && i < part; i++) {
        key = strchr(key, '/');
        key = key ? key + 1 : NULL;
    }
    return key;
}

static char *copy_of(const char *key, enum part part)
{
    const char *start = text_or(start_of(key, part), "");

    return text_copy_n(start, strcspn(start, "/"));
}

char *key_new(const char *group, const char *kind, const char *namespace, const char *name)
{
    return text_format("%s/%s/%s/%s", group, kind, text_or(namespace, ""), name);
}

char *key_for(const char *api_version, const char *kind, const char *namespace, const char *name)
{
    OWNED(free) char *group = api_version_group(api_version);

    return key_new(group, kind, namespace, name);
}

bool key_is_valid(const char *key)
{
    const char *name = start_of(key, PART_NAME);

    /* Stray bytes would not be stored as they are, and two keys could become one. */
    if (key && !text_is_utf8(key, strlen(key)))
        return false;

    /* An empty name would turn a request for one object into one for its whole collection. */
    return !text_is_one_of(name, CHOICES("", ".", "..")) && !text_contains(name, "/");
}

char *key_group(const char *key)
{
    return copy_of(key, PART_GROUP);
}

char *key_kind(const char *key)
{
    return copy_of(key, PART_KIND);
}

char *key_type(const char *key)
{
    return text_copy_n(key, (size_t)(key_location(key) - key) - 1);
}

char *key_namespace(const char *key)
{
    return copy_of(key, PART_NAMESPACE);
}

const char *key_location(const char *key)
{
    return start_of(key, PART_NAMESPACE);
}

const char *key_name(const char *key)
{
    return start_of(key, PART_NAME);
}

char *key_label(const char *key, const char *home)
{
    OWNED(free) char *kind = key_kind(key);
    OWNED(free) char *namespace = key_namespace(key);

    if (!*namespace || text_equal(namespace, home))
        return text_format("%s/%s", kind, key_name(key));
    return text_format("%s/%s in %s", kind, key_name(key), namespace);
}
