/* From a Stack's spec and sources to its desired revision. */
#include "evenkeel/stack/stack.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/builder.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/stack/source.h"

#include <string.h>

struct inputs {
    cJSON *actions;      /* lent from the Stack */
    struct list sources; /* one per action */
    cJSON *summaries;    /* as in status.desired.sources */
};

static void inputs_done(struct inputs *inputs)
{
    list_clear(&inputs->sources, source_free);
    cJSON_Delete(inputs->summaries);
}
DEFINE_OWNED_VALUE(inputs_done)

/* Takes over `error`. */
static void set_unresolved(struct model *model, const char *reason, struct error *error)
{
    if (model->desired || !text_equal(model->unresolved.message, error->message))
        model_notice(model, EVENT_WARNING, reason, "%s", error->message);
    model->desired = NULL;
    obstacle_set(&model->unresolved, reason, TAKE(error->message));
    error_free(error);
}

static void set_desired(struct model *model, const struct revision *revision)
{
    model->desired = revision;
    obstacle_set(&model->unresolved, NULL, NULL);
}

static void summarize(struct inputs *inputs, const char *action, const struct source *source)
{
    OWNED(buffer_done) struct buffer listing = {0};
    cJSON *summary = json_append_object(inputs->summaries);

    LIST_FOREACH (struct source_file, file, &source->files)
        buffer_printf(&listing, "%s %s\n", digest_of(file->bytes.data, file->bytes.length).text,
                      file->place);
    json_set_string(summary, "action", action);
    json_set_string(summary, "digest", digest_of(listing.data, listing.length).text);
}

static struct error *fetch(struct stack *stack, struct inputs *inputs)
{
    const char *namespace = stack->model.spec->namespace;
    const cJSON *action = NULL;

    cJSON_ArrayForEach (action, inputs->actions) {
        struct source *source = source_new(json_member(action, "source"));
        const char *name = json_string(action, "name");

        list_add(&inputs->sources, source);
        if (!source->resource)
            continue;

        OWNED(free) char *key = key_new("", source->resource->kind, namespace, source->name);
        inbox_follow_source(stack->services->inbox, stack->owner, key);
        TRY(error_wrap(source_fetch(source, stack->services->client, namespace), "action %s",
                       name));
        summarize(inputs, name, source);
    }
    return NULL;
}

static struct digest digest_of_inputs(const struct stack_spec *spec, const struct inputs *inputs)
{
    OWNED(free) char *actions = json_print(inputs->actions);
    OWNED(free) char *sources = json_print(inputs->summaries);
    OWNED(free)
    char *all = text_format("%s %s %s %d %s", actions, sources, spec->target_namespace,
                            spec->allow_empty, text_or(spec->version, ""));

    return digest_of(all, strlen(all));
}

static struct error *add_action(struct builder *builder, unsigned index, const cJSON *action,
                                const struct source *source, bool allow_empty)
{
    size_t objects_before = builder_objects_seen(builder);
    size_t position = 0;
    cJSON *object = NULL;

    cJSON_ArrayForEach (object, json_get(action, "source.objects")) {
        OWNED(free)
        char *place = text_format("spec.actions[%u].source.objects[%zu]", index, position++);

        TRY(builder_add_object(builder, index, place, object));
    }
    LIST_FOREACH (struct source_file, file, &source->files)
        TRY(builder_add_manifest(builder, index, file->place, &file->bytes));

    /* An empty source is far more often an accident than a wish to delete everything. */
    if (builder_objects_seen(builder) == objects_before && !allow_empty &&
        json_member(action, "source"))
        return error_new("its source holds no objects (set allowEmpty if that is meant)");
    return NULL;
}

static struct error *add_actions(struct builder *builder, const struct inputs *inputs,
                                 bool allow_empty)
{
    const cJSON *action = NULL;
    unsigned index = 0;

    cJSON_ArrayForEach (action, inputs->actions) {
        TRY(error_wrap(
            add_action(builder, index, action, inputs->sources.items[index], allow_empty),
            "action %s", json_string(action, "name")));
        index++;
    }
    return NULL;
}

static struct error *resolve_sources(struct stack *stack, struct builder *builder, cJSON *actions)
{
    struct model *model = &stack->model;
    OWNED(inputs_done) struct inputs inputs = {actions, .summaries = cJSON_CreateArray()};
    struct error *error = fetch(stack, &inputs);

    if (error && !api_is_not_found(error) && !api_is_refusal(error))
        return error; /* no answer is no reason to think that the source has changed */
    if (error) {
        stack->input = (struct digest){0};
        set_unresolved(model, "SourceFailed", error);
        return NULL;
    }

    struct digest input = digest_of_inputs(model->spec, &inputs);
    if (text_equal(input.text, stack->input.text))
        return NULL;
    stack->input = input;
    stack->churned = true;

    error = add_actions(builder, &inputs, model->spec->allow_empty);
    if (error)
        set_unresolved(model, "InvalidPayload", error);
    else
        set_desired(model,
                    model_keep_revision(model, builder_finish(builder, TAKE(inputs.summaries))));
    return NULL;
}

static struct error *resolve_pin(struct stack *stack)
{
    struct model *model = &stack->model;
    const char *digest = model->spec->pinned_digest;

    stack->input = (struct digest){0};
    TRY(store_load_revision(stack->services->client, model, digest));
    if (model_revision(model, digest) && map_has(&model->ledger->revisions, digest))
        set_desired(model, model_revision(model, digest));
    else
        set_unresolved(model, "InvalidSpec",
                       error_new("pinnedDigest: the revision %s is not stored; the last three "
                                 "Completed ones in status.history are",
                                 digest));
    return NULL;
}

struct error *stack_resolve(struct stack *stack, cJSON *document)
{
    const struct stack_spec *spec = stack->model.spec;
    cJSON *actions = json_get(document, "spec.actions");
    OWNED(builder_free) struct builder *builder = NULL;

    inbox_unfollow_sources(stack->services->inbox, stack->owner);
    if (spec->pinned_digest)
        return resolve_pin(stack);

    struct error *error = builder_new(spec->version, actions, spec->target_namespace, &builder);
    if (!error)
        return resolve_sources(stack, builder, actions);
    stack->input = (struct digest){0};
    set_unresolved(&stack->model, "InvalidSpec", error);
    return NULL;
}
