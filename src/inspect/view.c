#include "evenkeel/inspect/view.h"

#include "evenkeel/base/text.h"
#include "evenkeel/payload/key.h"

void view_init(struct view *view, struct client client, cJSON *document)
{
    *view = (struct view){client, document, .model.spec = spec_new(document)};
}

void view_done(struct view *view)
{
    model_done(&view->model);
    store_done(&view->store);
    discovery_free(view->target.discovery);
    transport_free(view->remote);
    cJSON_Delete(view->document);
}

static struct source_reader reader_of(struct view *view)
{
    return (struct source_reader){view->client, view->model.spec, .context = view};
}

static struct error *reach_remote(struct view *view)
{
    const struct stack_spec *spec = view->model.spec;
    struct source_reader reader = reader_of(view);
    OWNED(buffer_done) struct buffer text = {0};
    struct kube_config *config = NULL;

    TRY(source_read_secret(&reader, spec->kubeconfig_secret, spec->kubeconfig_key, &text));
    TRY(error_wrap(kube_config_of_tenant(&text, &config), "Secret %s", spec->kubeconfig_secret));
    return transport_new(config, &view->remote);
}

struct error *view_load(struct view *view)
{
    TRY(store_load_ledger(&view->store, view->client, &view->model));
    TRY(store_load_needed(&view->store, view->client, &view->model));
    if (view->model.spec->kubeconfig_secret)
        TRY(reach_remote(view));
    view->target.account.transport = view->remote ? view->remote : view->client.transport;
    view->target.discovery = discovery_new(view->target.account.transport);
    return NULL;
}

static const struct resource *resource_of(struct view *view, const char *key,
                                          const char *api_version, struct error **error)
{
    OWNED(free) char *kind = key_kind(key);
    const struct resource *resource = NULL;

    error_replace(error,
                  discovery_find_any_version(view->target.discovery, api_version, kind, &resource));
    return resource;
}

void view_settle_scopes(struct view *view, struct revision *revision)
{
    MAP_FOREACH (type, &revision->types) {
        const struct item *sample = type->value;
        OWNED(error_free) struct error *error = NULL;
        const struct resource *resource =
            resource_of(view, sample->key, sample->api_version, &error);

        if (resource)
            revision_set_scope(revision, type->key, resource->namespaced);
    }
}

struct error *view_revision(struct view *view, const char *digest, const struct revision **revision)
{
    struct model *model = &view->model;

    TRY(store_load_revision(&view->store, view->client, model, digest));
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

    *operation = (struct operation){verb, key, .owner = view->model.spec->owner};
    operation->resource = resource_of(view, key, api_version, &operation->outcome.error);
    return operation;
}

struct error *view_check_single_action(const struct view *view)
{
    int count = cJSON_GetArraySize(json_get(view->document, "spec.actions"));

    if (count == 1)
        return NULL;
    return error_new("it has %d actions, and -f would take the place of them all: edit the Stack "
                     "or its sources instead",
                     count);
}

static struct error *load_earlier(void *context, struct earlier_revisions *earlier)
{
    struct view *view = context;

    return store_load_earlier(&view->store, view->client, &view->model, earlier);
}

static struct error *add_rendered(struct view *view, const struct bundle *bundle,
                                  struct builder *builder)
{
    struct source_file file = {(char *)bundle->key, .bytes = bundle->bytes};
    struct resolve_inputs inputs = {
        .spec = view->model.spec,
        .actions = json_get(view->document, "spec.actions"),
        .reader = reader_of(view),
        .target = view->target,
        .load_earlier = load_earlier,
    };

    return resolve_local_file(&inputs, bundle->label, &file, builder);
}

struct error *view_build(struct view *view, const struct bundle *bundle, struct revision **revision)
{
    const struct stack_spec *spec = view->model.spec;
    const cJSON *actions = json_get(view->document, "spec.actions");
    OWNED(builder_free) struct builder *builder = NULL;

    TRY(view_check_single_action(view));
    TRY(builder_new(NULL, actions, spec->target_namespace, &builder));
    if (view->target.discovery && (bundle->needs_tools || json_member(actions->child, "kustomize")))
        TRY(add_rendered(view, bundle, builder));
    else
        LIST_FOREACH (struct source_file, file, &bundle->files)
            TRY(builder_add_manifest(builder, 0, file->place, &file->bytes));
    if (builder_objects_seen(builder) == 0 && !spec->allow_empty)
        return error_new("%s holds no objects", bundle->label);
    *revision = builder_finish(builder, cJSON_CreateArray());
    return NULL;
}
