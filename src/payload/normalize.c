#include "evenkeel/payload/normalize.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/marks.h"

#include <string.h>

#define NAME_LIMIT 512
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Each of these becomes a segment of a URL. */
static bool is_segment(const char *text, size_t length)
{
    return length > 0 && length <= NAME_LIMIT && text[0] != '.' &&
           strspn(text, LETTERS_AND_DIGITS "-.") >= length;
}

static bool is_api_version(const char *text)
{
    size_t first = strcspn(text, "/");

    return is_segment(text, first) &&
           (!text[first] || is_segment(text + first + 1, strlen(text + first + 1)));
}

static struct error *require_text(const cJSON *object, const char *path)
{
    const cJSON *value = json_get(object, path);

    if (value && !cJSON_IsNull(value) && !cJSON_IsString(value))
        return error_new("%s must be text (put it in quotes)", path);
    if (text_is_empty(cJSON_GetStringValue(value)))
        return error_new("the object has no %s", path);
    return NULL;
}

static struct error *check_name(const cJSON *object)
{
    const char *name = json_string(object, "metadata.name");

    if (!json_get(object, "metadata.name") && json_get(object, "metadata.generateName"))
        return error_new("metadata.generateName cannot be applied twice: give it a name");
    TRY(require_text(object, "metadata.name"));
    if (strlen(name) > NAME_LIMIT || strpbrk(name, "/%") || !text_is_utf8(name, strlen(name)) ||
        text_is_one_of(name, CHOICES(".", "..")))
        return error_new("metadata.name is no valid name");
    return NULL;
}

static struct error *check_namespace(const cJSON *object)
{
    const cJSON *value = json_get(object, "metadata.namespace");
    const char *namespace = cJSON_GetStringValue(value);

    if (!value || cJSON_IsNull(value) || (namespace && !*namespace))
        return NULL;
    TRY(require_text(object, "metadata.namespace"));
    return namespace && is_segment(namespace, strlen(namespace))
               ? NULL
               : error_new("metadata.namespace is no valid name");
}

static struct error *check_identity(const cJSON *object)
{
    const char *kind = json_string(object, "kind");

    TRY(require_text(object, "apiVersion"));
    TRY(require_text(object, "kind"));
    if (!is_api_version(json_string(object, "apiVersion")))
        return error_new("apiVersion is neither VERSION nor GROUP/VERSION");
    if (!is_segment(kind, strlen(kind)))
        return error_new("kind is no valid name");
    TRY(error_wrap(check_name(object), "%s", kind));
    return error_wrap(check_namespace(object), "%s", kind);
}

/* Our marks go in here, and would silently take the place of anything but a mapping. */
static struct error *tidy_string_map(cJSON *metadata, const char *name)
{
    const cJSON *map = json_member(metadata, name);

    if (map && !cJSON_IsNull(map) && !cJSON_IsObject(map))
        return error_new("metadata.%s must be a mapping", name);
    if (map && !map->child)
        json_remove(metadata, name);
    return NULL;
}

struct error *normalize_object(cJSON *object)
{
    /* `kubectl get -o yaml` saves these, and an apply that carries them conflicts for ever. */
    static const char *const set_by_server[] = {
        "creationTimestamp", "deletionGracePeriodSeconds",
        "deletionTimestamp", "generation",
        "managedFields",     "resourceVersion",
        "selfLink",          "uid",
    };
    cJSON *metadata = json_member(object, "metadata");

    TRY(check_identity(object));
    for (size_t i = 0; i < ARRAY_SIZE(set_by_server); i++)
        json_remove(metadata, set_by_server[i]);
    json_remove(object, "status");
    json_remove(json_member(metadata, "annotations"),
                "kubectl.kubernetes.io/last-applied-configuration");
    json_remove(json_member(metadata, "annotations"), "deployment.kubernetes.io/revision");
    marks_remove(object);
    TRY(tidy_string_map(metadata, "labels"));
    return tidy_string_map(metadata, "annotations");
}

/* Edits to a Secret applied as stringData do not show in managedFields, and removed keys stay. */
struct error *normalize_secret(cJSON *object)
{
    const cJSON *plain = json_member(object, "stringData");
    const cJSON *data = json_member(object, "data");
    const cJSON *entry = NULL;

    if (plain && !cJSON_IsNull(plain) && !cJSON_IsObject(plain))
        return error_new("stringData must be a mapping");
    if (data && !cJSON_IsNull(data) && !cJSON_IsObject(data))
        return error_new("data must be a mapping");
    cJSON_ArrayForEach (entry, plain) {
        OWNED(buffer_done) struct buffer bytes = {0};

        if (!cJSON_IsNull(entry) && !json_is_any_string(entry))
            return error_new("stringData.%s must be text (put it in quotes)", entry->string);
        json_string_bytes(entry, &bytes);

        /* Appended: canonicalizing keeps the last of a name, and stringData wins over data. */
        OWNED(free) char *encoded = base64_encode(buffer_text(&bytes), bytes.length);
        cJSON_AddStringToObject(json_ensure_object(object, "data"), entry->string, encoded);
    }
    json_remove(object, "stringData");
    return NULL;
}

/* A controller fills in the rules of an aggregated role, and `rules: []` would wipe them. */
struct error *normalize_cluster_role(cJSON *object)
{
    if (cJSON_IsObject(json_member(object, "aggregationRule")))
        json_remove(object, "rules");
    return NULL;
}
