/* The tasks that a Stack has evenkeel-render do for its sources. */
#include "resolution.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/capabilities.h"

#include <string.h>

static struct error *collect(struct resolver *resolver, const char *key, int64_t not_before_ms,
                             struct task_message **result, bool *due)
{
    *(bool *)map_ensure(&resolver->tasks, key, sizeof(bool)) = true;
    return task_cache_collect(resolver->cache,
                              (struct task_claim){key, resolver->subscriber, not_before_ms}, result,
                              due);
}

void resolver_drop_unused_tasks(struct resolver *resolver)
{
    MAP_FOREACH (slot, &resolver->tasks) {
        bool *is_used = slot->value;

        if (*is_used) {
            *is_used = false;
            continue;
        }
        task_cache_unsubscribe(resolver->cache, slot->key, resolver->subscriber);
        free(map_remove(&resolver->tasks, slot->key));
    }
}

static void copy_member(cJSON *to, const char *name, const cJSON *value)
{
    if (value)
        json_set(to, name, cJSON_Duplicate(value, true));
}

static struct digest digest_of_json(const cJSON *value)
{
    OWNED(free) char *text = json_print(value);

    return digest_of(text, strlen(text));
}

/* Its key has the credentials themselves and not the name of their Secret, so that Stacks share a
 * download exactly if each could have made it. */
struct error *resolution_fetch(struct resolution *resolution, struct source *source)
{
    const cJSON *settings = json_member(source->action, "source");
    OWNED(cJSON_Delete) cJSON *head = cJSON_CreateObject();
    bool due = false;

    json_set_string(head, "fetch", source->kind->name);
    copy_member(head, "settings", source->settings);
    json_remove(json_member(head, "settings"), "secretRef");
    copy_member(head, "insecure", json_member(settings, "insecure"));
    copy_member(head, "credentials", source->credentials);
    source->fetch_key = text_copy(digest_of_json(head).text);

    TRY(collect(resolution->resolver, source->fetch_key, resolution->resolver->memory.not_before_ms,
                &source->download, &due));
    if (due)
        task_cache_order_fetch(resolution->resolver->cache, source->fetch_key, TAKE(head));
    return NULL;
}

struct rival source_release(const struct source *source, const struct stack_spec *spec)
{
    return (struct rival){RIVAL_HELM, spec->target_namespace,
                          text_or(json_string(source->action, "helm.releaseName"), spec->name)};
}

/* All that a render depends on, but for its files and for what the cluster is like. */
static cJSON *render_settings(const struct source *source, const struct stack_spec *spec)
{
    cJSON *head = cJSON_CreateObject();
    cJSON *helm = json_ensure_object(head, "helm");
    bool expects_chart = json_member(source->action, "helm") || source->kind->is_chart;

    json_set_string(head, "path", json_string(source->action, "source.path"));
    json_set(head, "expectsChart", cJSON_CreateBool(expects_chart));
    copy_member(head, "kustomize", json_member(source->action, "kustomize"));
    json_set_string(helm, "releaseName", source_release(source, spec).name);
    json_set_string(helm, "namespace", spec->target_namespace);
    copy_member(helm, "values", source->values);
    return head;
}

struct digest source_render_input(const struct source *source, const struct stack_spec *spec)
{
    OWNED(cJSON_Delete) cJSON *input = render_settings(source, spec);

    copy_member(input, "objects", json_get(source->action, "source.objects"));
    json_set_string(input, "digest", json_string(source->summary, "digest"));
    json_set_string(input, "commit", json_string(source->summary, "commit"));
    return digest_of_json(input);
}

static struct error *add_files(struct task_message *task, cJSON *head, const struct source *source)
{
    OWNED(buffer_done) struct buffer inline_objects = {0};
    const cJSON *object = NULL;

    if (source->download) {
        copy_member(head, "files", json_member(source->download->head, "files"));
        copy_member(head, "everyFile", json_member(source->download->head, "everyFile"));
        return task_message_add_body_of(task, source->download);
    }
    json_set(head, "everyFile", cJSON_CreateTrue());
    json_set(head, "secret", cJSON_CreateBool(source->kind->is_secret));
    LIST_FOREACH (struct source_file, file, &source->files)
        TRY(task_message_add_file(task, head, file->name, &file->bytes));
    cJSON_ArrayForEach (object, json_get(source->action, "source.objects"))
        json_lines_add(&inline_objects, cJSON_Duplicate(object, true));
    return source->origin ? NULL
                          : task_message_add_file(task, head, "source.objects", &inline_objects);
}

/* The release is there already if we have completed it, or if `helm install` has. */
static struct error *is_upgrade(const struct resolution *resolution, struct rival release,
                                bool *upgrade)
{
    const struct revision *completed = resolution->earlier.completed;
    OWNED(free) char *path = resource_path(&resource_secrets, release.namespace, NULL);
    OWNED(free) char *selector = text_format("owner=helm,name=%s", release.name);
    OWNED(cJSON_Delete) cJSON *records = NULL;

    for (size_t i = 0; completed && i < completed->actions.count; i++)
        *upgrade |= rival_equal(action_release(&completed->actions.at[i]), release);
    if (*upgrade)
        return NULL;

    OWNED(error_free)
    struct error *error = client_list(resolution->inputs->target.account, path, selector,
                                      DETAIL_METADATA_LIST, &records);
    *upgrade = records && records->child;
    return api_is_forbidden(error) ? NULL : TAKE(error);
}

/* Whether it is a chart shows only once it is unpacked, so every render is told what a chart needs.
 */
struct error *resolution_render_task(const struct resolution *resolution,
                                     const struct source *source, struct task_message **out)
{
    const struct stack_spec *spec = resolution->inputs->spec;
    OWNED(cJSON_Delete) cJSON *head = render_settings(source, spec);
    OWNED(task_message_release) struct task_message *task = NULL;
    bool upgrade = false;

    TRY(capabilities_read(resolution->inputs->target.account, json_member(head, "helm")));
    TRY(is_upgrade(resolution, source_release(source, spec), &upgrade));
    json_set(json_member(head, "helm"), "isUpgrade", cJSON_CreateBool(upgrade));
    TRY(task_message_new(&task));
    TRY(add_files(task, head, source));
    TRY(task_message_seal(task, TAKE(head)));
    *out = TAKE(task);
    return NULL;
}

/* Never shared, or two Stacks would get one password. */
struct error *resolution_render(struct resolution *resolution, struct source *source)
{
    OWNED(free)
    char *key = text_format("%s %s %s", resolution->resolver->subscriber, source->name,
                            json_string(source->summary, "input"));
    bool due = false;

    TRY(collect(resolution->resolver, key, resolution->resolver->memory.failed_ms,
                &source->rendered, &due));
    if (!due)
        return NULL;

    struct task_message *task = NULL;
    TRY(resolution_render_task(resolution, source, &task));
    task_cache_order_render(resolution->resolver->cache, key, task);
    return NULL;
}
