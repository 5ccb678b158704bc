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

char *marks_helm_release(const char *namespace, const char *name)
{
    return text_format("the Helm release %s%s%s", name, namespace ? " in " : "",
                       text_or(namespace, ""));
}

char *marks_rival(const cJSON *object)
{
    static const struct {
        const char *(*read)(const cJSON *object, const char *name);
        const char *name;
        const char *claimant;
    } claims[] = {
        {object_label, "kustomize.toolkit.fluxcd.io/name", "the Flux Kustomization"},
        {object_label, "helm.toolkit.fluxcd.io/name", "the Flux HelmRelease"},
        {object_annotation, "argocd.argoproj.io/tracking-id", "the Argo CD application"},
        {object_label, "argocd.argoproj.io/instance", "the Argo CD application"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(claims); i++) {
        const char *value = claims[i].read(object, claims[i].name);

        if (value)
            return text_format("%s %.*s", claims[i].claimant, (int)strcspn(value, ":"), value);
    }
    if (object_annotation(object, "meta.helm.sh/release-name"))
        return marks_helm_release(object_annotation(object, "meta.helm.sh/release-namespace"),
                                  object_annotation(object, "meta.helm.sh/release-name"));

    /* Before 3.0, Argo CD's only label is app.kubernetes.io/instance, which everyone uses. */
    if (json_find(json_get(object, "metadata.managedFields"), "manager", "argocd-controller"))
        return text_copy("Argo CD");
    return NULL;
}
