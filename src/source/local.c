/* Rendering a file of the user's own, to see what a Stack would make of it. */
#include "resolution.h"

#include "evenkeel/base/text.h"
#include "evenkeel/task/child.h"

static bool always(void *context)
{
    (void)context;
    return true;
}

static struct source *source_of(const cJSON *action, const char *label,
                                const struct source_file *file)
{
    struct source *source = source_new(action);
    struct source_file *copy = xcalloc(1, sizeof *copy);

    copy->name = text_copy(file->name);
    buffer_add(&copy->bytes, file->bytes.data, file->bytes.length);
    list_add(&source->files, copy);
    source->origin = text_copy(label);
    return source;
}

struct error *resolve_local_file(const struct resolve_inputs *inputs, const char *label,
                                 const struct source_file *file, struct builder *builder)
{
    OWNED(cJSON_Delete) cJSON *action = cJSON_Duplicate(inputs->actions->child, true);
    OWNED(resolve_result_done) struct resolve_result result = {0};
    OWNED(resolution_done)
    struct resolution resolution = {NULL, inputs, &result, .summaries = cJSON_CreateArray()};
    OWNED(task_message_release) struct task_message *task = NULL;

    json_remove(action, "source");

    struct source *source = source_of(action, label, file);
    source->summary = json_append_object(resolution.summaries);
    list_add(&resolution.sources, source);
    TRY(source_read(source, &inputs->reader));
    TRY(inputs->load_earlier(inputs->reader.context, &resolution.earlier));
    TRY(resolution_render_task(&resolution, source, &task));
    TRY(child_run(task, (struct patience){.lasts = always}, &source->rendered));
    if (json_string(source->rendered->head, "error"))
        return error_new("%s: %s", label, json_string(source->rendered->head, "error"));
    return resolution_assemble(&resolution, builder);
}
