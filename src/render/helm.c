#include "evenkeel/render/helm.h"

#include "evenkeel/base/file.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/payload/normalize.h"
#include "evenkeel/render/tree.h"
#include "tool.h"

#include <stdlib.h>
#include <string.h>

#define HOOK "helm.sh/hook"
#define HOOK_WEIGHT "helm.sh/hook-weight"
#define SOURCE_MARK "---\n# Source: "
#define WEIGHT_LIMIT 100000000

struct reading {
    const cJSON *settings;
    struct objects *objects;
    cJSON *left_out;
    const char *file;
};

bool helm_applies_to(const char *folder)
{
    return tree_has(folder, "Chart.yaml");
}

static bool hooks_into(const cJSON *object, const char *when, const char *event)
{
    OWNED(free) char *name = text_format("%s-%s", when, event);

    return strcasestr(text_or(object_annotation(object, HOOK), ""), name) != NULL;
}

static bool runs_at(const cJSON *object, const char *event)
{
    return hooks_into(object, "pre", event) || hooks_into(object, "post", event);
}

static const char *event_of(const cJSON *settings)
{
    return json_bool(settings, "isUpgrade", false) ? "upgrade" : "install";
}

int helm_phase_of(const cJSON *object, const cJSON *settings)
{
    long weight = strtol(text_or(object_annotation(object, HOOK_WEIGHT), "0"), NULL, 10);
    bool before = hooks_into(object, "pre", event_of(settings));

    if (!object_annotation(object, HOOK))
        return 0;
    if (!runs_at(object, event_of(settings)))
        before = hooks_into(object, "pre", "install") || hooks_into(object, "pre", "upgrade");
    return (int)MAX(MIN(weight, WEIGHT_LIMIT), -WEIGHT_LIMIT) + (before ? -2 : 2) * WEIGHT_LIMIT;
}

/* A Pod would be maintained, and run again whenever it is deleted. A Job runs once. */
static void turn_into_task(cJSON *pod)
{
    cJSON *spec = cJSON_CreateObject();
    cJSON *template = json_ensure_object(spec, "template");
    const cJSON *labels = json_get(pod, "metadata.labels");

    json_set_integer(spec, "backoffLimit", 0);
    json_set(template, "spec", cJSON_Duplicate(json_ensure_object(pod, "spec"), true));
    if (!text_equal(json_string(template, "spec.restartPolicy"), "OnFailure"))
        json_set_string(json_member(template, "spec"), "restartPolicy", "Never");
    if (labels)
        json_set(json_ensure_object(template, "metadata"), "labels", cJSON_Duplicate(labels, true));
    json_set_string(pod, "apiVersion", "batch/v1");
    json_set_string(pod, "kind", "Job");
    json_set(pod, "spec", spec);
}

static void note_left_out(const struct reading *reading, const cJSON *hook)
{
    OWNED(free)
    char *label = text_format("%s/%s", text_or(json_string(hook, "kind"), ""),
                              text_or(json_string(hook, "metadata.name"), ""));

    if (reading->left_out)
        cJSON_AddItemToArray(reading->left_out, cJSON_CreateString(label));
}

static struct error *take_object(void *context, cJSON *object, size_t line)
{
    const struct reading *reading = context;
    const char *kind = json_string(object, "kind");
    bool is_hook = object_annotation(object, HOOK) != NULL;

    (void)line;
    if (is_hook && !runs_at(object, "install") && !runs_at(object, "upgrade")) {
        note_left_out(reading, object);
        return NULL;
    }

    /* Any other hook stays through both events: Helm does not delete an install's Secret either. */
    if (is_hook && text_is_one_of(kind, CHOICES("Job", "Pod")) &&
        !runs_at(object, event_of(reading->settings)))
        return NULL;
    if (is_hook && text_equal(kind, "Pod"))
        turn_into_task(object);
    TRY(normalize_object(object));
    return objects_add(reading->objects, reading->file, 0, object);
}

/* Helm heads the output of each template with its name. */
static struct error *read_output(struct reading *reading, const char *output)
{
    for (const char *start = output, *end; *start; start = end) {
        const char *name =
            text_starts_with(start, SOURCE_MARK) ? start + strlen(SOURCE_MARK) : "the chart";
        OWNED(free) char *file = text_copy_n(name, strcspn(name, "\n"));
        const char *next = strstr(start, "\n" SOURCE_MARK);

        end = next ? next + 1 : start + strlen(start);
        reading->file = file;
        TRY(error_wrap(
            objects_visit(reading->objects, start, (size_t)(end - start), take_object, reading),
            "the output of %s", file));
    }
    return NULL;
}

static struct error *add_values(struct tool *tool, const cJSON *settings)
{
    const cJSON *values = NULL;
    int index = 0;

    cJSON_ArrayForEach (values, json_member(settings, "values")) {
        OWNED(free) char *path = text_format("values-%d.yaml", index++);
        const char *text = text_or(json_string(values, "text"), "");

        TRY(file_write(path, text, strlen(text)));
        tool_add(tool, "--values=%s", path);
    }
    return NULL;
}

struct error *helm_render(const char *folder, const cJSON *settings, struct objects *objects,
                          cJSON *left_out)
{
    OWNED(tool_done) struct tool tool = {.confined = true};
    OWNED(buffer_done) struct buffer output = {0};
    const cJSON *api = NULL;

    tool_add_all(&tool, CHOICES("helm", "template", "--include-crds"));
    tool_add(&tool, "--namespace=%s", text_or(json_string(settings, "namespace"), ""));
    tool_add(&tool, "--kube-version=%s", text_or(json_string(settings, "kubeVersion"), ""));
    if (json_bool(settings, "isUpgrade", false))
        tool_add(&tool, "--is-upgrade");
    cJSON_ArrayForEach (api, json_member(settings, "apiVersions"))
        tool_add(&tool, "--api-versions=%s", text_or(cJSON_GetStringValue(api), ""));
    TRY(add_values(&tool, settings));
    tool_add_all(&tool, CHOICES("--", text_or(json_string(settings, "releaseName"), "")));
    tool_add(&tool, "./%s", folder);
    TRY(tool_run(&tool, &output));
    return read_output(&(struct reading){settings, objects, .left_out = left_out},
                       buffer_text(&output));
}
