#include "evenkeel/render/objects.h"

#include "evenkeel/base/file.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/manifest.h"
#include "evenkeel/payload/normalize.h"
#include "evenkeel/render/tree.h"

#include <string.h>
#include <strings.h>

struct reading {
    struct objects *objects;
    const char *file;
    bool has_lines;
};

static void rendered_free(void *pointer)
{
    struct rendered *rendered = pointer;

    free(rendered->file);
    free(rendered->text);
    free(rendered);
}

void objects_done(struct objects *objects)
{
    list_clear(&objects->all, rendered_free);
    *objects = (struct objects){0};
}

cJSON *rendered_object(const struct rendered *rendered)
{
    cJSON *object = NULL;

    error_free(json_parse(rendered->text, strlen(rendered->text), &object));
    return object;
}

struct error *objects_add(struct objects *objects, const char *file, size_t line,
                          const cJSON *object)
{
    if (objects->all.count == PAYLOAD_OBJECT_LIMIT)
        return payload_too_numerous();

    struct rendered *rendered = xmalloc(sizeof *rendered);
    *rendered = (struct rendered){text_copy(file), line, json_print(object)};
    list_add(&objects->all, rendered);
    objects->bytes += strlen(rendered->text);
    return objects->bytes > PAYLOAD_BYTE_LIMIT ? payload_too_large() : NULL;
}

struct error *objects_visit(struct objects *objects, const char *bytes, size_t length,
                            manifest_visitor visit, void *context)
{
    size_t budget = MANIFEST_BUDGET - objects->work;
    struct error *error = manifest_read(bytes, length, &budget, visit, context);

    objects->work = MANIFEST_BUDGET - budget;
    return error;
}

static struct error *add_as_read(void *context, cJSON *object, size_t line)
{
    const struct reading *reading = context;

    TRY(normalize_object(object));
    return objects_add(reading->objects, reading->file, reading->has_lines ? line : 0, object);
}

struct error *objects_read(struct objects *objects, const char *file, const struct buffer *bytes,
                           bool has_lines)
{
    struct reading reading = {objects, file, has_lines};

    return error_wrap(
        objects_visit(objects, buffer_text(bytes), bytes->length, add_as_read, &reading), "%s",
        file);
}

static struct error *read_file(struct objects *objects, const char *path)
{
    OWNED(buffer_done) struct buffer bytes = {0};

    TRY(file_read_up_to(path, UNPACKED_BYTE_LIMIT, &bytes));
    return objects_read(objects, tree_name(path), &bytes, true);
}

bool objects_is_manifest(const char *path)
{
    const char *extension = text_or(strrchr(path, '.'), "");

    return strcasecmp(extension, ".yaml") == 0 || strcasecmp(extension, ".yml") == 0 ||
           strcasecmp(extension, ".json") == 0;
}

/* `visited` keeps links from leading round in a circle. */
static struct error *read_folder(struct objects *objects, const char *folder,
                                 const struct map *every_one_of, struct map *visited)
{
    OWNED(list_free_all) struct list paths = {0};
    OWNED(free) char *real = NULL;

    TRY(tree_resolve(folder, tree_name(folder), &real));
    if (map_has(visited, real))
        return NULL;
    map_slot(visited, real);
    tree_list(real, &paths);
    LIST_FOREACH (char, path, &paths) {
        if (tree_is_folder(path))
            TRY(read_folder(objects, path, every_one_of, visited));
        else if (objects_is_manifest(path) && !map_has(every_one_of, path))
            TRY(read_file(objects, path));
    }
    return NULL;
}

struct error *objects_read_path(struct objects *objects, const char *path,
                                const struct map *every_one_of)
{
    OWNED(map_done) struct map visited = {0};

    if (!tree_is_folder(path))
        return read_file(objects, path);
    MAP_FOREACH (file, every_one_of)
        TRY(read_file(objects, file->key));
    return read_folder(objects, path, every_one_of, &visited);
}
