#include "grants.h"

#include "evenkeel/base/text.h"
#include "evenkeel/payload/key.h"

static bool names_account(const cJSON *subject, const char *binding_namespace,
                          const struct stack_spec *spec)
{
    OWNED(free) char *neighbours = text_format("system:serviceaccounts:%s", spec->namespace);
    const char *kind = json_string(subject, "kind");
    const char *name = json_string(subject, "name");

    if (text_equal(kind, "User"))
        return text_equal(name, spec->user);
    if (text_equal(kind, "Group"))
        return text_is_one_of(
            name, CHOICES("system:authenticated", "system:serviceaccounts", neighbours));
    return text_equal(name, spec->account) &&
           text_equal(text_or(json_string(subject, "namespace"), binding_namespace),
                      spec->namespace);
}

static void note_binding(const struct item *item, const cJSON *binding,
                         const struct stack_spec *spec, struct map *grants)
{
    const char *namespace = json_string(binding, "metadata.namespace");
    const char *role_kind = text_or(json_string(binding, "roleRef.kind"), "");
    OWNED(free)
    char *role =
        key_for(item->api_version, role_kind, text_equal(role_kind, "Role") ? namespace : NULL,
                text_or(json_string(binding, "roleRef.name"), ""));
    const cJSON *subject = NULL;

    cJSON_ArrayForEach (subject, json_member(binding, "subjects")) {
        if (!names_account(subject, namespace, spec))
            continue;
        map_slot(grants, item->key);

        /* Of a role's bindings, a cluster-wide one goes last, so it is the one to remember. */
        if (!namespace || !map_get(grants, role))
            map_put(grants, role, (void *)item->key);
    }
}

void grants_find(const struct revision *revision, const struct stack_spec *spec, struct map *grants)
{
    OWNED(item_reader_done) struct item_reader reader = {0};

    LIST_FOREACH (struct item, item, &revision->items) {
        OWNED(cJSON_Delete) cJSON *binding = NULL;

        if (!kind_is(item->rules, KIND_BINDING))
            continue;
        error_free(item_read(&reader, revision, item, &binding));
        note_binding(item, binding, spec, grants);
    }
}
