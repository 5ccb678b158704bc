/* The answers of a registry or a chart repository. The first part names what to fetch. Each further
 * one is an answer: a code, headers, an empty line and a body. The linker puts the functions here
 * in the place of those of web.h, so that no request is made. */
#include "fuzz.h"

#include "evenkeel/base/text.h"
#include "evenkeel/render/fetch.h"

#include <string.h>

struct error *scripted_ask(struct web *web, struct web_query query,
                           struct web_reply *reply) __asm__("__wrap_web_ask");
struct error *scripted_get(struct web *web, struct web_query query,
                           struct web_reply *reply) __asm__("__wrap_web_get");
struct error *scripted_get_whole(struct web *web, struct web_query query,
                                 struct web_reply *reply) __asm__("__wrap_web_get_whole");

static const struct buffer *script;
static size_t position;

struct error *scripted_ask(struct web *web, struct web_query query, struct web_reply *reply)
{
    OWNED(buffer_done) struct buffer answer = {0};

    (void)web;
    web_reply_done(reply);
    reply->url = text_copy(query.url);
    if (!next_part(script, &position, &answer) || answer.length == 0)
        return error_new("no answer");

    char *rest = answer.data;
    reply->code = strtol(strsep(&rest, "\n"), NULL, 10);
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *name = strsep(&line, ":");

        free(map_put(&reply->headers, name, text_copy(text_or(line, ""))));
    }
    buffer_add_text(&reply->body, text_or(rest, ""));
    return NULL;
}

struct error *scripted_get(struct web *web, struct web_query query, struct web_reply *reply)
{
    TRY(scripted_ask(web, query, reply));
    return web_failure(reply);
}

struct error *scripted_get_whole(struct web *web, struct web_query query, struct web_reply *reply)
{
    return scripted_get(web, query, reply);
}

void fuzz(const struct buffer *input)
{
    OWNED(buffer_done) struct buffer wish = {0};
    OWNED(cJSON_Delete) cJSON *settings = NULL;
    OWNED(cJSON_Delete) cJSON *head = cJSON_CreateObject();
    OWNED(task_message_release) struct task_message *result = NULL;

    script = input;
    position = 0;
    next_part(input, &position, &wish);
    if (!succeeds(json_parse(buffer_text(&wish), wish.length, &settings)))
        return;
    require(succeeds(task_message_new(&result)), "there is a temporary folder");

    struct fetch fetch = {settings, json_member(settings, "credentials"),
                          json_member(settings, "known"), .result = result, .head = head};
    const char *image = json_string(settings, "image");

    succeeds(image ? fetch_oci(&fetch, image, NULL) : fetch_chart(&fetch));
    web_done(&fetch.web);
}
