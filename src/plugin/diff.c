/* diff: writes each object as it is and as it would be into two folders, and has diff(1) compare
 * them, as kubectl does. */
#include "evenkeel/plugin/session.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/apply/operation.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/file.h"
#include "evenkeel/base/map.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/yaml.h"
#include "evenkeel/controller/stack/stack.h"
#include "evenkeel/inspect/view.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/kinds.h"
#include "evenkeel/payload/normalize.h"
#include "evenkeel/payload/observation.h"
#include "evenkeel/payload/revision.h"
#include "evenkeel/plan/forecast.h"
#include "evenkeel/plan/ledger.h"
#include "evenkeel/plan/model.h"
#include "evenkeel/plan/prune.h"
#include "evenkeel/plugin/bundle.h"
#include "evenkeel/plugin/screen.h"
#include "evenkeel/runtime/owned.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BATCH_SIZE 64

struct comparison {
    struct view *view;
    const struct revision *revision;
    struct item_reader reader;
    char *folder;
    bool has_notes;
};

static void mask(cJSON *own, const cJSON *other, const char *label)
{
    const cJSON *others = json_member(other, "data");
    cJSON *value = NULL;

    cJSON_ArrayForEach (value, json_member(own, "data")) {
        const cJSON *twin = json_member(others, value->string);

        if (cJSON_IsString(value))
            text_replace(
                &value->valuestring,
                text_format("***%s", twin && !cJSON_Compare(value, twin, true) ? label : ""));
    }
}

static struct error *write_side(const struct comparison *comparison, const char *side,
                                const char *key, const cJSON *object, const cJSON *other)
{
    OWNED(cJSON_Delete) cJSON *copy = cJSON_Duplicate(object, true);
    OWNED(free) char *dotted = text_substitute(key + (key[0] == '/'), "/", ".");
    OWNED(free) char *name = text_substitute(dotted, "..", ".");
    OWNED(free) char *path = text_format("%s/%s/%.200s", comparison->folder, side, name);

    if (!object)
        return NULL;
    error_free(normalize_object(copy)); /* for what it drops */
    json_remove(json_get(copy, "metadata.annotations"),
                "kubectl.kubernetes.io/last-applied-configuration");
    if (kind_is(kind_rules_for(key), KIND_SECRET))
        mask(copy, other, text_equal(side, "live") ? " (before)" : " (after)");
    json_canonicalize(copy);

    OWNED(free) char *text = yaml_print(copy);
    return file_write(path, text, strlen(text));
}

static struct error *write_pair(const struct comparison *comparison, const char *key,
                                const cJSON *live, const cJSON *wanted)
{
    TRY(write_side(comparison, "live", key, live, wanted));
    return write_side(comparison, "wanted", key, wanted, live);
}

static void note(struct comparison *comparison, const char *key, const char *what)
{
    OWNED(free) char *label = model_label(&comparison->view->stack.model, key);

    screen_line(YELLOW, "# %s %s", label, what);
    comparison->has_notes = true;
}

static struct error *compare_wanted(struct comparison *comparison, const struct item *item,
                                    struct operation *look)
{
    struct view *view = comparison->view;
    const struct observation *seen = look->outcome.seen;
    OWNED(list_done) struct list one = {0};
    cJSON *manifest = NULL;

    if (forecast_leaves_alone(&view->stack.model, comparison->revision, item, seen))
        return NULL;
    TRY(item_read(&comparison->reader, comparison->revision, item, &manifest));

    OWNED(operation_free)
    struct operation *trial = view_operation(view, VERB_DRY_RUN, item->key, item->api_version);
    trial->manifest = manifest;
    if (!seen)
        return write_pair(comparison, item->key, NULL, manifest);

    trial->seen = seen;
    trial->compares = trial->keeps_answer = true;
    trial->may_replace = kind_is(item->rules, KIND_RUN_ONCE) ||
                         prune_allows_replacing(&view->stack.model, item, seen);
    spec_ignored_paths(view->stack.model.spec, item->key, &trial->ignored);
    list_add(&one, trial);
    operations_run(stack_account(&view->stack), &one);
    if (trial->outcome.answer)
        return write_pair(comparison, item->key, trial->live, trial->outcome.answer);
    if (trial->outcome.error && !trial->outcome.replaceable)
        return TAKE(trial->outcome.error);

    /* The server cannot say how it would come out, so the manifest has to stand for it. */
    note(comparison, item->key,
         trial->outcome.replaceable ? "would be deleted and created anew"
                                    : "would be overwritten in part");
    return write_pair(comparison, item->key, trial->live, manifest);
}

static struct error *compare_unwanted(struct comparison *comparison, const struct operation *look)
{
    const struct observation *seen = look->outcome.seen;

    if (!seen || seen->held || !text_equal(seen->owner, comparison->view->stack.owner))
        return NULL;
    if (!prune_would_delete(&comparison->view->stack.model, look->key, seen)) {
        note(comparison, look->key, "would be kept, and no longer be managed");
        return NULL;
    }
    note(comparison, look->key, "would be pruned");
    return write_pair(comparison, look->key, look->outcome.answer, NULL);
}

static struct error *compare(struct comparison *comparison, struct operation *look)
{
    const struct item *item = revision_find(comparison->revision, look->key);
    OWNED(free) char *label = model_label(&comparison->view->stack.model, look->key);

    if (look->outcome.error && !api_is_not_found(look->outcome.error))
        return error_wrap(TAKE(look->outcome.error), "%s", label);
    return error_wrap(item ? compare_wanted(comparison, item, look)
                           : compare_unwanted(comparison, look),
                      "%s", label);
}

/* In batches, since each answer is a whole object. */
static struct error *compare_all(struct comparison *comparison, const struct map *api_versions)
{
    struct list looks = {0};
    struct error *error = NULL;

    MAP_FOREACH (slot, api_versions) {
        struct operation *look =
            view_operation(comparison->view, VERB_LOOK_UP, slot->key, slot->value);

        look->keeps_answer = !revision_find(comparison->revision, slot->key);
        list_add(&looks, look);
        if (looks.count < BATCH_SIZE && slot->hh.next)
            continue;
        operations_run(stack_account(&comparison->view->stack), &looks);
        for (size_t i = 0; i < looks.count && !error; i++)
            error = compare(comparison, looks.items[i]);
        list_clear(&looks, operation_free);
        TRY(error);
    }
    return NULL;
}

static struct error *show_differences(const char *folder, bool *any)
{
    char *const command[] = {"diff", "-u", "-r", "-N", "live", "wanted", NULL};
    OWNED(buffer_done) struct buffer output = {0};

    if (chdir(folder) != 0 || (mkdir("live", 0700) != 0 && errno != EEXIST) ||
        (mkdir("wanted", 0700) != 0 && errno != EEXIST))
        return error_new("%s: %s", folder, strerror(errno));

    TRY(process_run(command, environ, 5 * MINUTE_MS, EXIT_FAILURE, &output));
    *any |= output.length > 0;
    for (char *rest = output.data, *line; (line = strsep(&rest, "\n")) && rest;) {
        if (text_starts_with(line, "--- ") || text_starts_with(line, "+++ "))
            line[strcspn(line, "\t")] = '\0'; /* the times of our own files */
        if (!text_starts_with(line, "diff "))
            screen_line(line[0] == '+' ? GREEN
                                       : (line[0] == '-' ? RED : (line[0] == '@' ? CYAN : PLAIN)),
                        "%s", line);
    }
    return NULL;
}

static struct error *diff_against(struct view *view, const struct revision *revision)
{
    OWNED(free) char *folder = text_format("%s/evenkeel-diff-XXXXXX", file_temporary_folder());
    OWNED(map_done) struct map api_versions = {0};
    struct comparison comparison = {view, revision, .folder = folder};

    LIST_FOREACH (struct item, item, &revision->items)
        map_put(&api_versions, item->key, (void *)item->api_version);
    MAP_FOREACH (slot, &view->stack.model.ledger->inventory)
        if (!map_has(&api_versions, slot->key))
            map_put(&api_versions, slot->key,
                    (void *)((const struct inventory_entry *)slot->value)->api_version);
    if (!mkdtemp(folder))
        return error_new("%s: %s", folder, strerror(errno));

    OWNED(free) char *absolute = realpath(folder, NULL);
    struct error *error = compare_all(&comparison, &api_versions);
    if (!error)
        error = show_differences(folder, &comparison.has_notes);
    view->session->exit_code = comparison.has_notes;
    item_reader_done(&comparison.reader);
    file_remove_tree(text_or(absolute, folder));
    return error;
}

struct error *run_diff(struct session *session)
{
    OWNED(bundle_done) struct bundle bundle = {0};
    OWNED(view_done) struct view view = {0};
    OWNED(revision_free) struct revision *built = NULL;
    const struct revision *stored = NULL;

    if (session->options.file)
        TRY(bundle_read(session->options.file, &bundle));
    TRY(view_open(&view, session, session->options.file != NULL));
    TRY(view_load(&view));
    if (session->options.file) {
        TRY(view_build(&view, &bundle, &built));
        view_settle_scopes(&view, built);
        return diff_against(&view, built);
    }

    const cJSON *status = json_member(view.document, "status");
    if (json_integer(status, "observedGeneration", -1) != view.stack.model.spec->generation)
        return error_new("the operator has not seen its latest spec: is it running?");
    if (!json_string(status, "desired.digest"))
        return error_new("it has no revision to go to: %s",
                         text_or(json_string(conditions_find(status, "Ready"), "message"), ""));
    TRY(view_revision(&view, json_string(status, "desired.digest"), &stored));
    return diff_against(&view, stored);
}
