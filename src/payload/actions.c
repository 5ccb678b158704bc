#include "evenkeel/payload/actions.h"

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/check.h"

#include <string.h>

#define DEFAULT_TIMEOUT "5m"

static uint64_t bit(size_t index)
{
    return (uint64_t)1 << index;
}

bool action_needs(const struct action *action, size_t other)
{
    return (action->needs & bit(other)) != 0;
}

size_t actions_find(const struct actions *actions, const char *name)
{
    size_t index = 0;

    while (index < actions->count && !text_equal(actions->at[index].name, name))
        index++;
    return index;
}

struct rival action_release(const struct action *action)
{
    if (!action->release_name)
        return (struct rival){RIVAL_NONE, "", ""};
    return (struct rival){RIVAL_HELM, action->release_namespace, action->release_name};
}

void action_set_release(struct action *action, struct rival release)
{
    bool is_release = release.tool == RIVAL_HELM;

    text_replace(&action->release_name, is_release ? text_copy(release.name) : NULL);
    text_replace(&action->release_namespace, is_release ? text_copy(release.namespace) : NULL);
}

/* Format 1 stores a release as "the Helm release NAME in NAMESPACE", and digests depend on it. */
#define STORED_RELEASE_PREFIX "the Helm release "
#define STORED_RELEASE_INFIX " in "

static char *encode_release(const struct action *action)
{
    if (!action->release_name)
        return NULL;
    return text_format(STORED_RELEASE_PREFIX "%s" STORED_RELEASE_INFIX "%s", action->release_name,
                       action->release_namespace);
}

static void decode_release(const char *stored, struct action *action)
{
    if (!stored || !text_starts_with(stored, STORED_RELEASE_PREFIX))
        return;

    const char *name = stored + strlen(STORED_RELEASE_PREFIX);
    const char *infix = strstr(name, STORED_RELEASE_INFIX);
    if (!infix)
        return;
    action->release_name = text_copy_n(name, (size_t)(infix - name));
    action->release_namespace = text_copy(infix + strlen(STORED_RELEASE_INFIX));
}

static struct error *add_action(struct actions *actions, const cJSON *entry)
{
    const char *name = json_string(entry, "name");
    struct action action = {.wait = json_bool(entry, "wait", true)};

    if (text_is_empty(name) || actions_find(actions, name) < actions->count)
        return error_new("every action needs a name of its own");
    if (!duration_parse(text_or(json_string(entry, "timeout"), DEFAULT_TIMEOUT),
                        &action.timeout_ms))
        return error_new("action %s: timeout is no duration such as 90s or 5m", name);
    action.name = text_copy(name);
    decode_release(json_string(entry, "release"), &action);
    if (cJSON_GetArraySize(json_member(entry, "checks")) > 0)
        action.checks = cJSON_Duplicate(json_member(entry, "checks"), true);
    actions->at[actions->count++] = action;
    return NULL;
}

static struct error *link_needs(const struct actions *actions, struct action *action,
                                const cJSON *entry)
{
    const cJSON *need = NULL;

    cJSON_ArrayForEach (need, json_member(entry, "needs")) {
        const char *name = text_or(cJSON_GetStringValue(need), "");
        size_t other = actions_find(actions, name);

        if (other == actions->count)
            return error_new("action %s needs %s, but no action has that name", action->name, name);
        action->needs |= bit(other);
    }
    return NULL;
}

static size_t lowest_bit(uint64_t bits)
{
    return (size_t)__builtin_ctzll(bits);
}

/* Each action that is not placed needs another such, so following them must come round. */
static struct error *describe_cycle(const struct actions *actions, uint64_t placed)
{
    OWNED(buffer_done) struct buffer chain = {0};
    size_t start = lowest_bit(~placed);

    for (size_t steps = 0; steps < actions->count; steps++)
        start = lowest_bit(actions->at[start].needs & ~placed);

    size_t at = start;
    do {
        buffer_printf(&chain, "%s needs ", actions->at[at].name);
        at = lowest_bit(actions->at[at].needs & ~placed);
    } while (at != start);
    return error_new("the actions form a cycle: %s%s", chain.data, actions->at[start].name);
}

static struct error *put_in_order(struct actions *actions)
{
    uint64_t placed = 0;
    size_t count = 0;

    for (unsigned depth = 0; count < actions->count; depth++) {
        uint64_t below = placed;

        for (size_t i = 0; i < actions->count; i++) {
            if ((placed & bit(i)) || (actions->at[i].needs & ~below))
                continue;
            actions->at[i].depth = depth;
            actions->order[count++] = (unsigned char)i;
            placed |= bit(i);
        }
        if (placed == below)
            return describe_cycle(actions, placed);
    }
    return NULL;
}

struct error *actions_parse(const cJSON *array, struct actions *out)
{
    size_t count = (size_t)cJSON_GetArraySize(array);
    const cJSON *entry = NULL;
    size_t index = 0;

    if (count == 0 || count > ACTION_LIMIT)
        return error_new("a Stack has 1 to %d actions", ACTION_LIMIT);

    OWNED(actions_done) struct actions actions = {.at = xcalloc(count, sizeof(struct action))};
    cJSON_ArrayForEach (entry, array)
        TRY(add_action(&actions, entry));
    cJSON_ArrayForEach (entry, array)
        TRY(link_needs(&actions, &actions.at[index++], entry));
    TRY(put_in_order(&actions));

    *out = actions;
    actions = (struct actions){0};
    return NULL;
}

struct error *actions_normalize_checks(struct actions *actions, const char *namespace)
{
    for (size_t i = 0; i < actions->count; i++) {
        cJSON *check = NULL;
        size_t index = 0;

        cJSON_ArrayForEach (check, actions->at[i].checks)
            TRY(error_wrap(check_normalize(check, namespace), "action %s: checks[%zu]",
                           actions->at[i].name, index++));
    }
    return NULL;
}

cJSON *actions_to_json(const struct actions *actions)
{
    cJSON *array = cJSON_CreateArray();

    for (size_t i = 0; i < actions->count; i++) {
        const struct action *action = &actions->at[i];
        cJSON *entry = json_append_object(array);
        cJSON *needs = cJSON_AddArrayToObject(entry, "needs");
        OWNED(free) char *release = encode_release(action);

        for (size_t other = 0; other < actions->count; other++)
            if (action_needs(action, other))
                cJSON_AddItemToArray(needs, cJSON_CreateString(actions->at[other].name));
        json_set_string(entry, "name", action->name);
        json_set_string(entry, "timeout", duration_text(action->timeout_ms).text);
        json_set(entry, "wait", cJSON_CreateBool(action->wait));
        json_set_string(entry, "release", release);
        if (action->checks)
            json_set(entry, "checks", cJSON_Duplicate(action->checks, true));
    }
    return array;
}

uint64_t actions_before(const struct actions *actions, size_t index)
{
    uint64_t before = actions->at[index].needs;

    for (size_t i = actions->count; i-- > 0;)
        if (before & bit(actions->order[i]))
            before |= actions->at[actions->order[i]].needs;
    return before;
}

void actions_done(struct actions *actions)
{
    for (size_t i = 0; i < actions->count; i++) {
        free(actions->at[i].name);
        free(actions->at[i].release_name);
        free(actions->at[i].release_namespace);
        cJSON_Delete(actions->at[i].checks);
    }
    free(actions->at);
    *actions = (struct actions){0};
}
