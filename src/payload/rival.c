#include "evenkeel/payload/rival.h"

#include "evenkeel/base/text.h"
#include "evenkeel/payload/marks.h"

#include <string.h>

/* In the order in which they count: a HelmRelease's objects have Helm's annotations too. */
static const struct {
    enum rival_tool tool;
    const char *(*read)(const cJSON *object, const char *key);
    const char *name_key;
    const char *namespace_key;
} claims[] = {
    {RIVAL_FLUX_KUSTOMIZATION, object_label, "kustomize.toolkit.fluxcd.io/name", NULL},
    {RIVAL_FLUX_HELM_RELEASE, object_label, "helm.toolkit.fluxcd.io/name", NULL},
    {RIVAL_ARGO_CD, object_annotation, "argocd.argoproj.io/tracking-id", NULL},
    {RIVAL_ARGO_CD, object_label, "argocd.argoproj.io/instance", NULL},
    {RIVAL_HELM, object_annotation, "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"},
};

static const char *const labels[] = {
    [RIVAL_NONE] = "nobody",
    [RIVAL_HELM] = "the Helm release",
    [RIVAL_FLUX_KUSTOMIZATION] = "the Flux Kustomization",
    [RIVAL_FLUX_HELM_RELEASE] = "the Flux HelmRelease",
    [RIVAL_ARGO_CD] = "the Argo CD application",
};

struct rival rival_of(const cJSON *object)
{
    for (size_t i = 0; i < ARRAY_SIZE(claims); i++) {
        const char *name = claims[i].read(object, claims[i].name_key);
        const char *key = claims[i].namespace_key;

        if (name)
            return (struct rival){claims[i].tool,
                                  key ? text_or(claims[i].read(object, key), "") : "", name};
    }

    /* Before 3.0, Argo CD's only label is app.kubernetes.io/instance, which everyone uses. */
    bool is_argo_cd =
        json_find(json_get(object, "metadata.managedFields"), "manager", "argocd-controller");
    return (struct rival){is_argo_cd ? RIVAL_ARGO_CD : RIVAL_NONE, "", ""};
}

bool rival_equal(struct rival a, struct rival b)
{
    return a.tool == b.tool && text_equal(a.namespace, b.namespace) && text_equal(a.name, b.name);
}

char *rival_label(struct rival rival)
{
    if (rival.tool == RIVAL_ARGO_CD && !*rival.name)
        return text_copy("Argo CD");
    return text_format("%s %.*s%s%s", labels[rival.tool], (int)strcspn(rival.name, ":"), rival.name,
                       *rival.namespace ? " in " : "", rival.namespace);
}
