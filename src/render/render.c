#include "evenkeel/render/render.h"

#include "evenkeel/base/file.h"
#include "evenkeel/base/list.h"
#include "evenkeel/base/map.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/generated.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/kinds.h"
#include "evenkeel/render/helm.h"
#include "evenkeel/render/kustomize.h"
#include "evenkeel/render/objects.h"
#include "evenkeel/render/tree.h"
#include "secrecy.h"

struct render {
    const cJSON *order; /* the task's head */
    const cJSON *helm;  /* its `helm`, once the source has turned out to be a chart */
    struct tree tree;
    char *place;
    struct list secrets;
    struct objects objects;
    struct objects second; /* of a chart, rendered once more */
    struct map twins;      /* those, by key */
};

static struct error *lay_out(struct render *render, const struct task_message *task)
{
    const cJSON *file = NULL;
    size_t offset = 0;

    cJSON_ArrayForEach (file, json_member(task->head, "files")) {
        OWNED(buffer_done) struct buffer bytes = {0};

        TRY(task_message_read(task, offset, (size_t)json_integer(file, "length", 0), &bytes));
        TRY(tree_add(&render->tree, text_or(json_string(file, "name"), "file"), &bytes));
        offset += bytes.length;
    }
    TRY(tree_finish(&render->tree));
    if (!json_bool(task->head, "everyFile", false) || json_string(task->head, "path"))
        map_done(&render->tree.loose);
    if (map_count(&render->tree.loose) == 0)
        return tree_locate(json_string(task->head, "path"), &render->place);
    render->place = text_copy(TREE);
    return NULL;
}

static struct error *overlay(struct render *render, struct objects *objects)
{
    struct error *error = kustomize_overlay(json_member(render->order, "kustomize"),
                                            objects == &render->objects, objects);

    if (error)
        secrecy_note_objects(&render->secrets, objects);
    return error;
}

/* In the form in which the operator will keep it, so that pointers into it hold. */
static cJSON *normal_form_of(const struct rendered *rendered, char **key)
{
    cJSON *object = rendered_object(rendered);

    *key =
        key_for(text_or(json_string(object, "apiVersion"), ""),
                text_or(json_string(object, "kind"), ""), json_string(object, "metadata.namespace"),
                text_or(json_string(object, "metadata.name"), ""));
    if (kind_rules_for(*key)->normalize)
        error_free(kind_rules_for(*key)->normalize(object)); /* the operator will report it */
    return object;
}

static void note_default_values(struct render *render)
{
    OWNED(free) char *path = text_format("%s/values.yaml", render->place);
    OWNED(buffer_done) struct buffer text = {0};

    error_free(file_read(path, &text));
    error_free(secrecy_note_values(&render->secrets, buffer_text(&text), true));
}

static struct error *render_chart(struct render *render, cJSON *head)
{
    const cJSON *values = NULL;

    render->helm = json_member(render->order, "helm");
    cJSON_ArrayForEach (values, json_member(render->helm, "values"))
        TRY(error_wrap(secrecy_note_values(&render->secrets,
                                           text_or(json_string(values, "text"), ""),
                                           json_bool(values, "secret", false)),
                       "%s", text_or(json_string(values, "place"), "values")));
    if (json_bool(render->order, "secret", false))
        note_default_values(render);
    json_set(head, "chart", cJSON_CreateTrue());
    TRY(helm_render(render->place, render->helm, &render->objects,
                    cJSON_AddArrayToObject(head, "leftOut")));
    TRY(helm_render(render->place, render->helm, &render->second, NULL));
    TRY(overlay(render, &render->second));
    LIST_FOREACH (struct rendered, rendered, &render->second.all) {
        OWNED(free) char *key = NULL;

        cJSON_Delete(normal_form_of(rendered, &key));
        map_put(&render->twins, key, rendered);
    }
    return NULL;
}

static struct error *produce(struct render *render, cJSON *head)
{
    if (helm_applies_to(render->place))
        return render_chart(render, head);
    if (json_bool(render->order, "expectsChart", false))
        return error_new("there is no Chart.yaml in %s", tree_name(render->place));
    if (kustomize_applies_to(render->place))
        return kustomize_build(render->place, &render->objects);
    return objects_read_path(&render->objects, render->place, &render->tree.loose);
}

static cJSON *record_of(const struct render *render, const struct rendered *rendered)
{
    OWNED(free) char *key = NULL;
    cJSON *object = render->helm ? normal_form_of(rendered, &key) : cJSON_CreateRaw(rendered->text);
    const struct rendered *twin = key ? map_get(&render->twins, key) : NULL;
    cJSON *record = cJSON_CreateObject();

    json_set_string(record, "file", rendered->file);
    json_set_integer(record, "line", (int64_t)rendered->line);
    json_set(record, "object", object);
    if (render->helm)
        json_set_integer(record, "phase", helm_phase_of(object, render->helm));
    if (twin && !text_equal(twin->text, rendered->text)) {
        OWNED(free) char *same_key = NULL;
        OWNED(cJSON_Delete) cJSON *second = normal_form_of(twin, &same_key);

        generated_find(object, second, cJSON_AddArrayToObject(record, "generated"));
    }
    return record;
}

static struct error *run(struct render *render, const struct task_message *task,
                         struct task_message *result, cJSON *head)
{
    TRY(lay_out(render, task));
    TRY(produce(render, head));
    TRY(overlay(render, &render->objects));
    LIST_FOREACH (struct rendered, rendered, &render->objects.all) {
        OWNED(buffer_done) struct buffer line = {0};

        json_lines_add(&line, record_of(render, rendered));
        TRY(task_message_add(result, line.data, line.length));
    }
    return NULL;
}

struct error *render_run(const struct task_message *task, struct task_message *result, cJSON *head)
{
    struct render render = {.order = task->head};
    struct error *error = run(&render, task, result, head);

    if (error)
        secrecy_redact(&render.secrets, error);
    tree_done(&render.tree);
    free(render.place);
    list_clear(&render.secrets, free);
    objects_done(&render.objects);
    objects_done(&render.second);
    map_done(&render.twins);
    return error;
}
