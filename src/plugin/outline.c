/* tree: a Stack's actions and objects, or a StackSet's waves and members. Both become the same
 * outline, which is then printed in one of three ways. */
#include "evenkeel/plugin/session.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/apply/operation.h"
#include "evenkeel/base/text.h"
#include "evenkeel/controller/stack/stack.h"
#include "evenkeel/controller/stackset/member.h"
#include "evenkeel/controller/stackset/rollout.h"
#include "evenkeel/inspect/view.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/actions.h"
#include "evenkeel/payload/health.h"
#include "evenkeel/payload/kinds.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/payload/observation.h"
#include "evenkeel/payload/revision.h"
#include "evenkeel/plan/forecast.h"
#include "evenkeel/plan/ledger.h"
#include "evenkeel/plan/model.h"
#include "evenkeel/plugin/screen.h"
#include "evenkeel/runtime/owned.h"

#include <string.h>

struct shape {
    const char *groups; /* what the outline calls them */
    const char *leaves;
};

static void set_state(cJSON *node, const char *status, const char *reason, const char *message)
{
    json_set_string(node, "status", text_or(status, "Unknown"));
    json_set_string(node, "reason", reason);
    json_set_string(node, "message", message);
}

static void copy_state(cJSON *node, const cJSON *from)
{
    set_state(node, json_string(from, "status"), json_string(from, "reason"),
              json_string(from, "message"));
}

static void describe_object(cJSON *node, const struct view *view, const struct revision *revision,
                            const struct item *item, const struct outcome *outcome)
{
    const struct observation *seen = outcome->seen;

    if (forecast_is_done(&view->stack.model, revision, item))
        set_state(node, "True", "Succeeded", "has run");
    else if (outcome->error && !api_is_not_found(outcome->error))
        set_state(node, "Unknown", "Unobserved", outcome->error->message);
    else if (!seen)
        set_state(node, "False", "Missing", "missing");
    else if (seen->health > HEALTH_PRESUMED)
        set_state(node, "False", seen->health == HEALTH_FAILED ? "Failed" : "NotHealthy",
                  seen->health_message);
    else
        set_state(node, "True", "Healthy", seen->held ? "healthy, on hold" : "healthy");
}

static void add_objects(cJSON *actions, struct view *view, const struct revision *revision)
{
    struct list looks = {0};

    LIST_FOREACH (struct item, item, &revision->items)
        list_add(&looks, view_operation(view, VERB_LOOK_UP, item->key, item->api_version));
    operations_run(stack_account(&view->stack), &looks);
    for (size_t i = 0; i < looks.count; i++) {
        const struct item *item = revision->items.items[i];
        OWNED(free) char *label = model_label(&view->stack.model, item->key);
        cJSON *node = json_append_object(
            json_member(cJSON_GetArrayItem(actions, (int)item->action), "objects"));

        json_set_string(node, "name", label);
        describe_object(node, view, revision, item, &((struct operation *)looks.items[i])->outcome);
    }
    list_clear(&looks, operation_free);
}

static void add_actions(cJSON *actions, const cJSON *definitions, const cJSON *status)
{
    const cJSON *definition = NULL;

    cJSON_ArrayForEach (definition, definitions) {
        cJSON *node = json_append_object(actions);
        const cJSON *needs = json_member(definition, "needs");

        json_set_string(node, "name", json_string(definition, "name"));
        json_set(node, "needs", needs ? cJSON_Duplicate(needs, true) : cJSON_CreateArray());
        copy_state(node, json_find(json_member(status, "actions"), "name",
                                   json_string(definition, "name")));
        cJSON_AddArrayToObject(node, "objects");
    }
}

static struct error *outline_stack(struct session *session, cJSON *outline)
{
    OWNED(view_done) struct view view = {0};
    cJSON *actions = cJSON_AddArrayToObject(outline, "actions");

    TRY(view_open(&view, session, false));

    const cJSON *status = json_member(view.document, "status");
    OWNED(error_free) struct error *error = view_load(&view);
    const struct model *model = &view.stack.model;
    const struct revision *revision =
        error ? NULL : (model_partial(model) ? model_partial(model) : model_completed(model));

    copy_state(outline, conditions_find(status, "Ready"));
    if (error && !api_is_forbidden(error))
        return TAKE(error);
    if (error)
        screen_complain(
            "warning: the objects are left out, as you may not read the Secrets that list them");
    if (!revision) {
        add_actions(actions, json_get(view.document, "spec.actions"), status);
        return NULL;
    }
    TRY(view_revision(&view, revision->digest.text, &revision));

    OWNED(cJSON_Delete) cJSON *definitions = actions_to_json(&revision->actions);
    add_actions(actions, definitions, status);
    add_objects(actions, &view, revision);
    return NULL;
}

static const char *wave_of(const cJSON *member)
{
    return object_annotation(member, ANNOTATION_WAVE);
}

static int by_wave(const void *a, const void *b)
{
    int order = rollout_compare_waves(wave_of(a), wave_of(b));

    return order != 0 ? order
                      : strcmp(text_or(json_string(a, "metadata.name"), ""),
                               text_or(json_string(b, "metadata.name"), ""));
}

static cJSON *add_wave(cJSON *waves, const char *name, const cJSON *previous)
{
    cJSON *wave = json_append_object(waves);
    cJSON *needs = cJSON_AddArrayToObject(wave, "needs");

    json_set_string(wave, "name", name);
    json_set_string(wave, "status", "True");
    if (previous)
        cJSON_AddItemToArray(needs, cJSON_Duplicate(json_member(previous, "name"), false));
    cJSON_AddArrayToObject(wave, "members");
    return wave;
}

static struct error *outline_set(struct session *session, cJSON *outline)
{
    OWNED(free) char *path = resource_path(&resource_stacks, session->namespace, NULL);
    OWNED(free) char *selector = text_format(LABEL_STACK_SET "=%s", session->name);
    OWNED(cJSON_Delete) cJSON *set = NULL;
    OWNED(cJSON_Delete) cJSON *stacks = NULL;
    OWNED(list_done) struct list members = {0};
    cJSON *waves = cJSON_AddArrayToObject(outline, "waves");
    cJSON *wave = NULL;
    cJSON *stack = NULL;

    TRY(session_get(session, &set));
    TRY(client_list(session->client, path, selector, DETAIL_FULL, &stacks));
    copy_state(outline, conditions_find(json_member(set, "status"), "Ready"));
    cJSON_ArrayForEach (stack, stacks)
        list_add(&members, stack);
    list_sort(&members, by_wave);
    LIST_FOREACH (cJSON, member, &members) {
        OWNED(free)
        char *name =
            wave_of(member) ? text_format("wave %s", wave_of(member)) : text_copy("last wave");

        if (!text_equal(json_string(wave, "name"), name))
            wave = add_wave(waves, name, wave);

        cJSON *node = json_append_object(json_member(wave, "members"));
        json_set_string(node, "name", json_string(member, "metadata.name"));
        copy_state(node, conditions_find(json_member(member, "status"), "Ready"));
        if (text_equal(json_string(node, "reason"), "AwaitingApproval"))
            json_set_string(node, "message", "waits for its turn");
        if (!text_equal(json_string(node, "status"), "True"))
            json_set_string(wave, "status", "False");
    }
    return NULL;
}

static void print_node(const char *lead, const cJSON *node)
{
    const char *message = json_string(node, "message");
    const cJSON *need = NULL;

    screen_print(FAINT, "%s", lead);
    screen_print(PLAIN, "%s", text_or(json_string(node, "name"), ""));
    cJSON_ArrayForEach (need, json_member(node, "needs"))
        screen_print(FAINT, "%s%s%s", need == json_member(node, "needs")->child ? " (needs " : ", ",
                     text_or(cJSON_GetStringValue(need), ""), need->next ? "" : ")");
    screen_line(screen_colour_of(json_string(node, "status"), json_string(node, "reason")), "%s%s",
                message ? "  " : "", text_or(message, ""));
}

static void print_text(const cJSON *outline, struct shape shape)
{
    const cJSON *group = NULL;
    const cJSON *leaf = NULL;

    print_node("", outline);
    cJSON_ArrayForEach (group, json_member(outline, shape.groups)) {
        print_node(group->next ? "├─ " : "└─ ", group);
        cJSON_ArrayForEach (leaf, json_member(group, shape.leaves)) {
            screen_print(FAINT, "%s", group->next ? "│  " : "   ");
            print_node(leaf->next ? "├─ " : "└─ ", leaf);
        }
    }
}

/* A string of JSON is one of the DOT language too. */
static void print_dot_node(const cJSON *node, const char *figure)
{
    OWNED(free) char *name = json_print(json_member(node, "name"));

    screen_line(PLAIN, "  %s [shape=%s, color=%s];", name, figure,
                text_equal(json_string(node, "status"), "True") ? "darkgreen" : "red");
}

static void print_dot_edge(const cJSON *from, const cJSON *to, const char *style)
{
    OWNED(free) char *tail = json_print(from);
    OWNED(free) char *head = json_print(to);

    screen_line(PLAIN, "  %s -> %s [style=%s];", tail, head, style);
}

static void print_dot(const cJSON *outline, struct shape shape)
{
    const cJSON *group = NULL;
    const cJSON *other = NULL;

    screen_line(PLAIN, "digraph {");
    cJSON_ArrayForEach (group, json_member(outline, shape.groups)) {
        print_dot_node(group, "box");
        cJSON_ArrayForEach (other, json_member(group, "needs"))
            print_dot_edge(other, json_member(group, "name"), "bold");
        cJSON_ArrayForEach (other, json_member(group, shape.leaves)) {
            print_dot_node(other, "ellipse");
            print_dot_edge(json_member(group, "name"), json_member(other, "name"), "dotted");
        }
    }
    screen_line(PLAIN, "}");
}

struct error *run_tree(struct session *session)
{
    bool is_set = session_is_about_set(session);
    struct shape shape =
        is_set ? (struct shape){"waves", "members"} : (struct shape){"actions", "objects"};
    OWNED(cJSON_Delete) cJSON *outline = cJSON_CreateObject();

    json_set_string(outline, "name", session->name);
    TRY(is_set ? outline_set(session, outline) : outline_stack(session, outline));
    if (text_equal(session->options.output, "json")) {
        OWNED(free) char *text = json_print(outline); /* which escapes control characters */

        puts(text);
    } else if (text_equal(session->options.output, "dot")) {
        print_dot(outline, shape);
    } else {
        print_text(outline, shape);
    }
    return NULL;
}
