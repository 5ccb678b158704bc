#include "evenkeel/render/kustomize.h"

#include "evenkeel/base/file.h"
#include "evenkeel/base/hash.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/yaml.h"
#include "evenkeel/payload/manifest.h"
#include "evenkeel/render/tree.h"
#include "tool.h"

#include <string.h>
#include <strings.h>

#define OVERLAY "overlay"
#define OUTPUT_NAME "the output of kustomize"
#define PROBE "evenkeel.dev/matched-by-%d"

static const char *file_name_in(const char *folder)
{
    static const char *const names[] = {"kustomization.yaml", "kustomization.yml", "Kustomization"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (tree_has(folder, names[i]))
            return names[i];
    return NULL;
}

bool kustomize_applies_to(const char *folder)
{
    return file_name_in(folder) != NULL;
}

struct inspection {
    const char *folder;
    struct map *visited;
};

static struct error *inspect_folder(const char *folder, struct map *visited);

static struct error *inspect_reference(const struct inspection *inspection, const char *reference)
{
    OWNED(free) char *path = text_format("%s/%s", inspection->folder, reference);
    OWNED(free) char *resolved = NULL;

    if (strchr(reference, '\n'))
        return NULL; /* not a reference, but the configuration itself */
    if (reference[0] == '/' || strstr(reference, "://") || text_starts_with(reference, "git@") ||
        text_starts_with(reference, "github.com"))
        return error_new("%s points outside the source: make it an action of its own", reference);
    TRY(tree_resolve(path, reference, &resolved));
    return tree_is_folder(resolved) ? inspect_folder(resolved, inspection->visited) : NULL;
}

/* Only these can name a folder. kustomize itself keeps the names of files below their own. */
static struct error *inspect_kustomization(void *context, cJSON *document)
{
    static const char *const fields[] = {"resources",  "bases",        "components",
                                         "generators", "transformers", "validators"};
    const cJSON *member = NULL;
    const cJSON *entry = NULL;

    cJSON_ArrayForEach (member, document)
        for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
            if (strcasecmp(text_or(member->string, ""), fields[i]) == 0)
                cJSON_ArrayForEach (entry, member)
                    TRY(inspect_reference(context, text_or(cJSON_GetStringValue(entry), ".")));
    return NULL;
}

static struct error *inspect_folder(const char *folder, struct map *visited)
{
    OWNED(free) char *path = text_format("%s/%s", folder, text_or(file_name_in(folder), ""));
    OWNED(buffer_done) struct buffer text = {0};
    size_t budget = MANIFEST_BUDGET;

    if (map_has(visited, folder) || !file_name_in(folder))
        return NULL;
    map_slot(visited, folder);
    TRY(file_read(path, &text));
    return error_wrap(yaml_read(buffer_text(&text), text.length, (struct yaml_options){1, &budget},
                                inspect_kustomization, &(struct inspection){folder, visited}),
                      "%s", tree_name(path));
}

/* kustomize quotes whole objects, and the literals of a secretGenerator. */
static struct error *without_quotations(struct error *error)
{
    for (const char *const *lead =
             CHOICES("literal sources", "env source", "{", "map[", "apiVersion: ");
         error && *lead; lead++) {
        const char *found = strstr(error->message, *lead);

        if (found)
            text_replace(&error->message,
                         text_format("%.*s... (the rest may quote a Secret)",
                                     (int)(found - error->message), error->message));
    }
    return error;
}

static struct error *build(const char *folder, struct buffer *output)
{
    OWNED(tool_done) struct tool tool = {.confined = true};

    tool_add_all(&tool, CHOICES("kustomize", "build"));
    tool_add(&tool, "./%s", folder);
    return without_quotations(tool_run(&tool, output));
}

struct error *kustomize_build(const char *folder, struct objects *objects)
{
    OWNED(map_done) struct map visited = {0};
    OWNED(buffer_done) struct buffer output = {0};

    TRY(inspect_folder(folder, &visited));
    TRY(build(folder, &output));
    return objects_read(objects, OUTPUT_NAME, &output, false);
}

/* Takes over `kustomization`. */
static struct error *build_overlay(cJSON *kustomization, struct buffer *output)
{
    OWNED(cJSON_Delete) cJSON *owned = kustomization;

    cJSON_AddItemToArray(cJSON_AddArrayToObject(owned, "resources"),
                         cJSON_CreateString("base.yaml"));

    OWNED(free) char *text = json_print(owned);
    TRY(file_write(OVERLAY "/kustomization.yaml", text, strlen(text)));
    return build(OVERLAY, output);
}

/* kustomize passes over a target that selects nothing. So each patch from `first` on is replaced by
 * one that leaves a mark on what it selects. */
static struct error *probe_targets(const cJSON *patches, int first, struct buffer *output)
{
    cJSON *kustomization = cJSON_CreateObject();
    cJSON *probes = cJSON_AddArrayToObject(kustomization, "patches");
    const cJSON *patch = NULL;
    int index = 0;

    cJSON_ArrayForEach (patch, patches) {
        OWNED(free)
        char *marking = text_format(
            "{apiVersion: v1, kind: Any, metadata: {name: any, annotations: {" PROBE ": it}}}",
            index);

        if (index++ < first) {
            cJSON_AddItemToArray(probes, cJSON_Duplicate(patch, true));
        } else if (json_member(patch, "target")) {
            cJSON *probe = json_append_object(probes);

            json_set_string(probe, "patch", marking);
            json_set(probe, "target", cJSON_Duplicate(json_member(patch, "target"), true));
        }
    }
    buffer_done(output);
    return build_overlay(kustomization, output);
}

static bool shows_match(const struct buffer *output, int index)
{
    OWNED(free) char *mark = text_format(PROBE ":", index);

    return text_contains(output->data, mark);
}

static struct error *check_targets(const cJSON *patches)
{
    OWNED(buffer_done) struct buffer output = {0};
    const cJSON *patch = NULL;
    int index = -1;

    cJSON_ArrayForEach (patch, patches) {
        index++;
        if (!json_member(patch, "target") || shows_match(&output, index))
            continue;

        /* The first time, or because it may select what an earlier patch has made. */
        TRY(probe_targets(patches, index, &output));
        if (!shows_match(&output, index))
            return error_new("kustomize.patches[%d] matches no object", index);
    }
    return NULL;
}

static struct error *write_base(const struct objects *objects)
{
    OWNED(buffer_done) struct buffer text = {0};
    OWNED(map_done) struct map written = {0};

    LIST_FOREACH (struct rendered, rendered, &objects->all) {
        struct digest digest = digest_of(rendered->text, strlen(rendered->text));

        if (!map_has(&written, digest.text)) /* kustomize refuses even an exact repeat */
            buffer_printf(&text, "---\n%s\n", rendered->text);
        map_slot(&written, digest.text);
    }
    return file_write(OVERLAY "/base.yaml", text.data, text.length);
}

struct error *kustomize_overlay(const cJSON *settings, bool strict, struct objects *objects)
{
    OWNED(buffer_done) struct buffer output = {0};

    if (!settings || !settings->child)
        return NULL;
    TRY(write_base(objects));
    if (strict)
        TRY(check_targets(json_member(settings, "patches")));
    TRY(build_overlay(cJSON_Duplicate(settings, true), &output));
    objects_done(objects);
    return objects_read(objects, OUTPUT_NAME, &output, false);
}
