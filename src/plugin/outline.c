/* tree: prints a Stack or a StackSet as text, as JSON or in the DOT language. */
#include "evenkeel/plugin/session.h"

#include "evenkeel/base/text.h"
#include "evenkeel/inspect/tree.h"
#include "screen.h"

struct shape {
    const char *groups; /* what the outline calls them */
    const char *leaves;
};

static struct error *outline_stack(struct session *session, cJSON *outline)
{
    OWNED(view_done) struct view view = {0};
    bool lacks_objects = false;

    TRY(session_view(session, &view, NULL));
    TRY(tree_of_stack(&view, outline, &lacks_objects));
    if (lacks_objects)
        screen_complain(
            "warning: the objects are left out, as you may not read the Secrets that list them");
    return NULL;
}

static struct error *outline_set(struct session *session, cJSON *outline)
{
    OWNED(cJSON_Delete) cJSON *set = NULL;

    TRY(session_get(session, &set));
    return tree_of_stack_set(session->client, set, outline);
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
