#include "evenkeel/payload/marks.h"

#include "evenkeel/base/text.h"

#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

const char *object_label(const cJSON *object, const char *name)
{
    return json_member_string(json_get(object, "metadata.labels"), name);
}

const char *object_annotation(const cJSON *object, const char *name)
{
    return json_member_string(json_get(object, "metadata.annotations"), name);
}

bool marks_is_owner_name(const char *text)
{
    const char *slash = text + strspn(text, NAME_LETTERS);

    if (slash == text || *slash != '/')
        return false;

    const char *name = slash + 1;
    return strspn(name, NAME_LETTERS) > 0 && !name[strspn(name, NAME_LETTERS ".")];
}

void marks_set(cJSON *object, const char *owner)
{
    cJSON *metadata = json_ensure_object(object, "metadata");

    json_set_string(json_ensure_object(metadata, "labels"), LABEL_STACK, strchr(owner, '/') + 1);
    json_set_string(json_ensure_object(metadata, "annotations"), ANNOTATION_OWNER, owner);
}

void marks_remove(cJSON *object)
{
    json_remove(json_get(object, "metadata.labels"), LABEL_STACK);
    json_remove(json_get(object, "metadata.annotations"), ANNOTATION_OWNER);
}
