/* diff: writes each object as it is and as it would be into two folders, and has diff(1) compare
 * them, as kubectl does. */
#include "evenkeel/plugin/session.h"

#include "evenkeel/base/file.h"
#include "evenkeel/base/subprocess.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/yaml.h"
#include "evenkeel/inspect/diff.h"
#include "screen.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct output {
    const struct model *model;
    const char *folder;
    bool has_changes;
};

static const char *const notes[] = {
    [CHANGE_REPLACE] = "would be deleted and created anew",
    [CHANGE_OVERWRITE] = "would be overwritten in part",
    [CHANGE_RELEASE] = "would be kept, and no longer be managed",
    [CHANGE_PRUNE] = "would be pruned",
};

static struct error *write_side(const char *folder, const char *side, const char *key,
                                const cJSON *object)
{
    OWNED(free) char *dotted = text_substitute(key + (key[0] == '/'), "/", ".");
    OWNED(free) char *name = text_substitute(dotted, "..", ".");
    OWNED(free) char *path = text_format("%s/%s/%.200s", folder, side, name);
    OWNED(free) char *text = object ? yaml_print(object) : NULL;

    return text ? file_write(path, text, strlen(text)) : NULL;
}

static struct error *write_difference(void *context, const struct difference *difference)
{
    struct output *output = context;

    if (notes[difference->change]) {
        OWNED(free) char *label = model_label(output->model, difference->key);

        screen_line(YELLOW, "# %s %s", label, notes[difference->change]);
        output->has_changes = true;
    }
    TRY(write_side(output->folder, "live", difference->key, difference->live));
    return write_side(output->folder, "wanted", difference->key, difference->wanted);
}

static struct error *show_differences(const char *folder, bool *any)
{
    char *const command[] = {"diff", "-u", "-r", "-N", "live", "wanted", NULL};
    OWNED(buffer_done) struct buffer output = {0};

    if (chdir(folder) != 0 || (mkdir("live", 0700) != 0 && errno != EEXIST) ||
        (mkdir("wanted", 0700) != 0 && errno != EEXIST))
        return error_new("%s: %s", folder, strerror(errno));

    struct subprocess diff = {command, .streams = {STREAM_NULL, STREAM_CAPTURED, STDERR_FILENO},
                              .captured = &output, .timeout_ms = 5 * MINUTE_MS};
    int status = 0;

    TRY(error_wrap(subprocess_run(&diff, &status), "diff"));
    TRY(error_wrap(subprocess_check_status(status, EXIT_FAILURE), "diff"));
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

static struct error *diff_against(struct session *session, struct view *view,
                                  const struct revision *revision)
{
    OWNED(free) char *folder = text_format("%s/evenkeel-diff-XXXXXX", file_temporary_folder());
    struct output output = {&view->model, .folder = folder};

    if (!mkdtemp(folder))
        return error_new("%s: %s", folder, strerror(errno));

    OWNED(free) char *absolute = realpath(folder, NULL);
    struct error *error =
        diff_revision(view, revision, (struct diff_handler){write_difference, &output});
    if (!error)
        error = show_differences(folder, &output.has_changes);
    session->exit_code = output.has_changes;
    file_remove_tree(text_or(absolute, folder));
    return error;
}

struct error *run_diff(struct session *session)
{
    OWNED(bundle_done) struct bundle bundle = {0};
    OWNED(view_done) struct view view = {0};
    OWNED(revision_free) struct revision *built = NULL;
    const struct revision *stored = NULL;
    bool exists = false;

    if (session->options.file)
        TRY(bundle_read(session->options.file, &bundle));
    TRY(session_view(session, &view, session->options.file ? &exists : NULL));
    TRY(view_load(&view));
    if (session->options.file) {
        TRY(view_build(&view, &bundle, &built));
        view_settle_scopes(&view, built);
        return diff_against(session, &view, built);
    }

    const cJSON *status = json_member(view.document, "status");
    if (json_integer(status, "observedGeneration", -1) != view.model.spec->generation)
        return error_new("the operator has not seen its latest spec: is it running?");
    if (!json_string(status, "desired.digest"))
        return error_new("it has no revision to go to: %s",
                         text_or(json_string(conditions_find(status, "Ready"), "message"), ""));
    TRY(view_revision(&view, json_string(status, "desired.digest"), &stored));
    return diff_against(session, &view, stored);
}
