#include "evenkeel/inspect/view.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"

static cJSON *new_document(const struct session *session)
{
    cJSON *stack = cJSON_CreateObject();
    cJSON *metadata = json_ensure_object(stack, "metadata");

    json_set_string(stack, "apiVersion", resource_stacks.api_version);
    json_set_string(stack, "kind", resource_stacks.kind);
    json_set_string(metadata, "name", session->name);
    json_set_string(metadata, "namespace", session->namespace);
    json_set_string(
        json_append_object(cJSON_AddArrayToObject(json_ensure_object(stack, "spec"), "actions")),
        "name", "main");
    return stack;
}

struct error *view_open(struct view *view, struct session *session, bool may_be_missing)
{
    OWNED(error_free) struct error *error = session_get(session, &view->document);

    if (error && !(may_be_missing && api_is_not_found(error)))
        return TAKE(error);
    view->session = session;
    view->exists = !error;
    if (!view->exists)
        view->document = new_document(session);
    view->services.client = session->client;
    view->stack = (struct stack){&view->services, .cluster = &view->cluster,
                                 .model.spec = spec_new(view->document)};
    view->stack.owner = view->stack.model.spec->owner;
    text_replace(&view->stack.model.spec->user, NULL);
    return NULL;
}

void view_done(struct view *view)
{
    model_done(&view->stack.model);
    store_done(&view->stack.store);
    discovery_free(view->cluster.discovery);
    transport_free(view->remote);
    cJSON_Delete(view->document);
}

static struct source_reader reader_of(const struct view *view)
{
    return (struct source_reader){view->session->client, .spec = view->stack.model.spec};
}

static struct error *reach_remote(struct view *view)
{
    const struct stack_spec *spec = view->stack.model.spec;
    struct source_reader reader = reader_of(view);
    OWNED(buffer_done) struct buffer text = {0};
    struct kube_config *config = NULL;

    TRY(source_read_secret(&reader, spec->kubeconfig_secret, spec->kubeconfig_key, &text));
    TRY(error_wrap(kube_config_of_tenant(&text, &config), "Secret %s", spec->kubeconfig_secret));
    return transport_new(config, &view->remote);
}

struct error *view_load(struct view *view)
{
    TRY(store_load_ledger(&view->stack.store, view->session->client, &view->stack.model));
    TRY(store_load_needed(view->session->client, &view->stack.model));
    if (view->stack.model.spec->kubeconfig_secret)
        TRY(reach_remote(view));
    view->cluster.transport = view->remote ? view->remote : view->session->client.transport;
    view->cluster.discovery = discovery_new(view->cluster.transport);
    return NULL;
}

static const struct resource *resource_of(struct view *view, const char *key,
                                          const char *api_version, struct error **error)
{
    OWNED(free) char *kind = key_kind(key);
    const struct resource *resource = NULL;

    error_replace(
        error, discovery_find_any_version(view->cluster.discovery, api_version, kind, &resource));
    return resource;
}

void view_settle_scopes(struct view *view, struct revision *revision)
{
    MAP_FOREACH (type, &revision->types) {
        const struct item *sample = type->value;
        OWNED(error_free) struct error *error = NULL;
        const struct resource *resource =
            resource_of(view, sample->key, sample->api_version, &error);

        if (resource && !resource->namespaced)
            revision_make_cluster_scoped(revision, type->key);
    }
}

struct error *view_revision(struct view *view, const char *digest, const struct revision **revision)
{
    struct model *model = &view->stack.model;

    TRY(store_load_revision(view->session->client, model, digest));
    *revision = model_revision(model, digest);
    if (!*revision)
        return error_new("its revision is not stored yet");
    view_settle_scopes(view, map_get(&model->revisions, digest));
    return NULL;
}

struct operation *view_operation(struct view *view, enum verb verb, const char *key,
                                 const char *api_version)
{
    struct operation *operation = xmalloc(sizeof *operation);

    *operation = (struct operation){verb, key, .owner = view->stack.owner};
    operation->resource = resource_of(view, key, api_version, &operation->outcome.error);
    return operation;
}

struct error *view_only_action(const struct view *view, const cJSON **action)
{
    const cJSON *actions = json_get(view->document, "spec.actions");

    *action = cJSON_GetArrayItem(actions, 0);
    if (cJSON_GetArraySize(actions) == 1)
        return NULL;
    return error_new("it has %d actions, and -f would take the place of them all: edit the Stack "
                     "or its sources instead",
                     cJSON_GetArraySize(actions));
}

static bool always(void *context)
{
    (void)context;
    return true;
}

static struct error *render(struct view *view, const struct bundle *bundle, struct source *source)
{
    struct source_reader reader = reader_of(view);
    OWNED(task_message_release) struct task_message *task = NULL;
    struct source_file *file = xcalloc(1, sizeof *file);

    file->name = text_copy(bundle->key);
    buffer_add(&file->bytes, bundle->bytes.data, bundle->bytes.length);
    list_add(&source->files, file);
    source->origin = text_copy(bundle->label);
    TRY(source_read(source, &reader));
    TRY(stack_render_task(&view->stack, source, &task));
    TRY(child_run(task, (struct patience){.lasts = always}, &source->rendered));

    const char *failure = json_string(source->rendered->head, "error");
    return failure ? error_new("%s: %s", bundle->label, failure) : NULL;
}

static struct error *add_rendered(struct view *view, const struct bundle *bundle,
                                  const cJSON *action, struct builder *builder)
{
    OWNED(cJSON_Delete) cJSON *settings = cJSON_Duplicate(action, true);
    OWNED(cJSON_Delete) cJSON *summary = cJSON_CreateObject();
    struct list sources = {0};

    json_remove(settings, "source");

    struct source *source = source_new(settings);
    source->summary = summary;
    list_add(&sources, source);

    struct error *error = render(view, bundle, source);
    if (!error)
        error = stack_assemble(&view->stack, builder, &sources);
    list_clear(&sources, source_free);
    return error;
}

struct error *view_build(struct view *view, const struct bundle *bundle, struct revision **revision)
{
    const struct stack_spec *spec = view->stack.model.spec;
    OWNED(builder_free) struct builder *builder = NULL;
    const cJSON *action = NULL;

    TRY(view_only_action(view, &action));
    TRY(builder_new(NULL, json_get(view->document, "spec.actions"), spec->target_namespace,
                    &builder));
    if (view->cluster.transport && (bundle->needs_tools || json_member(action, "kustomize")))
        TRY(add_rendered(view, bundle, action, builder));
    else
        LIST_FOREACH (struct source_file, file, &bundle->files)
            TRY(builder_add_manifest(builder, 0, file->place, &file->bytes));
    if (builder_objects_seen(builder) == 0 && !spec->allow_empty)
        return error_new("%s holds no objects", bundle->label);
    *revision = builder_finish(builder, cJSON_CreateArray());
    return NULL;
}
