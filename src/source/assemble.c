/* Feeds the objects of each source to the builder of a revision. */
#include "resolution.h"

#include "evenkeel/apply/explain.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/generated.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/payload/normalize.h"

struct feed {
    const struct resolution *resolution;
    struct builder *builder;
    const struct source *source;
    unsigned action;
    struct item_reader reader;
};

static struct error *add_plain(const struct feed *feed)
{
    size_t position = 0;
    cJSON *object = NULL;

    cJSON_ArrayForEach (object, json_get(feed->source->action, "source.objects")) {
        OWNED(free)
        char *place = text_format("spec.actions[%u].source.objects[%zu]", feed->action, position++);

        TRY(builder_add_object(feed->builder, feed->action, place, object));
    }
    LIST_FOREACH (struct source_file, file, &feed->source->files)
        TRY(builder_add_manifest(feed->builder, feed->action, file->place, &file->bytes));
    return NULL;
}

static struct error *add_as_before(struct feed *feed)
{
    const struct revision *earlier = feed->source->earlier;
    size_t action = actions_find(&earlier->actions, feed->source->name);
    size_t first = 0;
    size_t end = 0;

    builder_set_release(feed->builder, feed->action, action_release(&earlier->actions.at[action]));
    revision_span(earlier, action, &first, &end);
    for (size_t i = first; i < end; i++) {
        const struct item *item = earlier->items.items[i];
        OWNED(cJSON_Delete) cJSON *object = NULL;

        TRY(item_read(&feed->reader, earlier, item, &object));
        TRY(builder_add_rendered(feed->builder,
                                 (struct item){.action = feed->action,
                                               .file = item->file,
                                               .line = item->line,
                                               .phase = item->phase},
                                 object));
    }
    return NULL;
}

/* Takes out of `pointers` those that `earlier` has a value for. */
static void keep_from(cJSON *object, const cJSON *earlier, cJSON *pointers)
{
    for (cJSON *pointer = pointers->child, *next; pointer; pointer = next) {
        next = pointer->next;
        if (generated_keep(object, earlier, text_or(cJSON_GetStringValue(pointer), "/")))
            cJSON_Delete(cJSON_DetachItemViaPointer(pointers, pointer));
    }
}

static struct error *keep_from_revision(struct feed *feed, const struct revision *revision,
                                        const char *key, cJSON *object, cJSON *pointers)
{
    const struct item *item = revision_find(revision, key);
    OWNED(cJSON_Delete) cJSON *earlier = NULL;

    if (!item || !pointers->child)
        return NULL;
    TRY(item_read(&feed->reader, revision, item, &earlier));
    keep_from(object, earlier, pointers);
    return NULL;
}

/* An object that cannot be read may hold a password that is in use, so that is an error. */
static struct error *keep_from_cluster(const struct feed *feed, const char *key, cJSON *object,
                                       cJSON *pointers)
{
    OWNED(free) char *namespace = key_namespace(key);
    OWNED(cJSON_Delete) cJSON *live = NULL;
    const struct resource *resource = NULL;
    OWNED(error_free)
    struct error *error =
        discovery_find(feed->resolution->inputs->target.discovery,
                       json_string(object, "apiVersion"), json_string(object, "kind"), &resource);

    if (!error) {
        OWNED(free) char *path = resource_path(resource, namespace, key_name(key));

        error = client_get(feed->resolution->inputs->target.account, path, DETAIL_FULL, &live);
    }
    keep_from(object, live, pointers);
    explain_error(error, kind_rules_for(key));
    return api_is_not_found(error)
               ? NULL
               : error_wrap(TAKE(error), "cannot look for its generated values");
}

/* From what has completed, else from an attempt that may have used them already, else from what is
 * about to be adopted, and else from a revision that waits for its turn. */
static struct error *keep_generated(struct feed *feed, cJSON *object, cJSON *pointers)
{
    const struct earlier_revisions *earlier = &feed->resolution->earlier;

    TRY(normalize_object(object));

    OWNED(free) char *key = builder_key_of(feed->builder, object);
    TRY(keep_from_revision(feed, earlier->completed, key, object, pointers));
    TRY(keep_from_revision(feed, earlier->partial, key, object, pointers));
    if (pointers->child)
        TRY(keep_from_cluster(feed, key, object, pointers));
    return keep_from_revision(feed, earlier->desired, key, object, pointers);
}

static struct error *add_record(void *context, cJSON *record)
{
    struct feed *feed = context;
    const char *origin = feed->source->origin;
    const char *file = text_or(json_string(record, "file"), "");
    OWNED(free) char *place = origin ? text_format("%s, %s", origin, file) : text_copy(file);
    cJSON *object = json_ensure_object(record, "object");
    struct item item = {
        .action = feed->action,
        .file = place,
        .line = (uint32_t)json_integer(record, "line", 0),
        .phase = (int)json_integer(record, "phase", 0),
    };

    if (cJSON_IsArray(json_member(record, "generated")))
        TRY(error_wrap(keep_generated(feed, object, json_member(record, "generated")), "%s",
                       place));
    return builder_add_rendered(feed->builder, item, object);
}

static void tell_of_hooks(const struct feed *feed, const cJSON *left_out)
{
    int count = cJSON_GetArraySize(left_out);

    if (count > 0)
        events_add(
            &feed->resolution->result->events, REASON_HOOKS_LEFT_OUT,
            "action %s: test, delete and rollback hooks are not run; the chart has %d, such as %s",
            feed->source->name, count, text_or(cJSON_GetStringValue(left_out->child), ""));
}

static struct error *add_rendered(struct feed *feed)
{
    const struct stack_spec *spec = feed->resolution->inputs->spec;
    const struct task_message *rendered = feed->source->rendered;

    if (json_bool(rendered->head, "chart", false))
        builder_set_release(feed->builder, feed->action, source_release(feed->source, spec));
    tell_of_hooks(feed, json_member(rendered->head, "leftOut"));
    return task_message_read_lines(rendered, add_record, feed);
}

static struct error *add_source(struct feed *feed)
{
    const struct source *source = feed->source;
    size_t seen_before = builder_objects_seen(feed->builder);
    size_t kept_before = builder_objects_kept(feed->builder);

    if (source->earlier)
        TRY(add_as_before(feed));
    else
        TRY(source->rendered ? add_rendered(feed) : add_plain(feed));

    /* An object that another action has too is missing from this one. */
    size_t seen = builder_objects_seen(feed->builder) - seen_before;
    if (source->rendered && builder_objects_kept(feed->builder) - kept_before < seen)
        json_set(source->summary, "shares", cJSON_CreateTrue());

    /* An empty source is far more often an accident than a wish to delete everything. */
    if (seen == 0 && json_member(source->action, "source") &&
        !json_member(source->summary, "shares") && !feed->resolution->inputs->spec->allow_empty)
        return error_new("its source holds no objects (set allowEmpty if that is meant)");
    return NULL;
}

struct error *resolution_assemble(const struct resolution *resolution, struct builder *builder)
{
    const struct list *sources = &resolution->sources;

    for (unsigned i = 0; i < sources->count; i++) {
        struct feed feed = {resolution, builder, sources->items[i], .action = i};
        struct error *error = add_source(&feed);

        item_reader_done(&feed.reader);
        TRY(error_wrap(error, "action %s", feed.source->name));
    }
    return NULL;
}
