/* Making and approving the Stacks of a StackSet. They have no owner reference: after a
 * restore from backup, the garbage collector would uninstall the whole fleet. */
#include "stackset.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/apply/explain.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/kinds.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/state/blobs.h"
#include "template.h"

#include <stdio.h>
#include <string.h>

#define WRITES_PER_PASS 32
#define REFUSAL_RETRY_MS (30 * SECOND_MS)

/* The last write of a member's Stack. */
struct write {
    struct digest template;
    uint64_t uid_hash;  /* of the Stack that was written */
    int64_t generation; /* that it led to */
    int64_t retry_ms;   /* if it was refused */
    char refusal[600];
};

static void add_member(struct stack_set *set, const cJSON *secret, struct map *stacks)
{
    const char *wave_label = json_string(set->document, "spec.rollout.waveLabel");
    struct member *member = xcalloc(1, sizeof *member);

    member->secret = secret;
    member->cluster = text_or(json_string(secret, "metadata.name"), "");
    member->wave = wave_label ? object_label(secret, wave_label) : NULL;
    member->name = template_member_name(set->subject.name, member->cluster);
    member->stack = map_remove(stacks, member->name);
    list_add(&set->selected, member);
}

void members_gather(struct stack_set *set)
{
    OWNED(map_done) struct map summaries = {0};
    OWNED(map_done) struct map stacks = {0};
    const cJSON *secret = NULL;

    informer_collect(set->members, set->subject.namespace, &summaries);
    MAP_FOREACH (slot, &summaries) {
        OWNED(shared_release) char *text = slot->value;
        OWNED(cJSON_Delete) cJSON *stack = NULL;

        error_free(json_parse(text, strlen(text), &stack));

        /* The name as well, or a copy of a member that someone has made would be taken for one. */
        OWNED(free)
        char *name =
            template_member_name(set->subject.name, text_or(json_string(stack, "cluster"), ""));
        if (text_equal(json_string(stack, "set"), set->subject.name) &&
            text_equal(json_string(stack, "name"), name))
            map_put(&stacks, name, TAKE(stack));
    }
    cJSON_ArrayForEach (secret, set->secrets)
        if (!object_label(secret, LABEL_STATE_OF))
            add_member(set, secret, &stacks);
    MAP_FOREACH (slot, &stacks)
        list_add(&set->leaving, slot->value);
}

static char *path_of(const struct stack_set *set, const char *name)
{
    return resource_path(&resource_stacks, set->subject.namespace, name);
}

/* On condition that it is still the Stack that was seen. */
static struct error *approve(struct stack_set *set, const cJSON *stack, const char *digest)
{
    OWNED(free) char *path = path_of(set, json_string(stack, "name"));
    OWNED(free) char *pointer = pointer_join("/metadata/annotations", ANNOTATION_APPROVED);
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateArray();
    OWNED(cJSON_Delete) cJSON *answer = NULL;

    patch_add(patch, "test", "/metadata/uid", cJSON_Duplicate(json_member(stack, "uid"), false));
    patch_add(patch, "add", pointer, cJSON_CreateString(digest));
    TRY(client_run(set->client, request_new_patch(path, MEDIA_JSON_PATCH, patch, DETAIL_FULL),
                   &answer));
    informer_offer(set->members, answer);
    return NULL;
}

/* NULL if the Stack is as it should be, or has been refused lately. Someone's edit shows in its
 * generation. */
static struct request *write_for(struct stack_set *set, struct member *member, cJSON *manifest)
{
    const struct write *last = map_get(&set->writes, member->cluster);
    cJSON *metadata = json_member(manifest, "metadata");
    OWNED(free) char *path = path_of(set, member->name);

    if (last && text_equal(last->template.text, member->template.text)) {
        if (last->retry_ms > clock_steady_ms()) {
            set->retry_ms = MIN(set->retry_ms, last->retry_ms);
            member->problem = text_copy(last->refusal);
            return NULL;
        }
        if (last->generation == json_integer(member->stack, "generation", -1) &&
            text_equal(json_string(member->stack, "template"), member->template.text))
            return NULL;
    }
    if (member->stack)
        json_set_string(metadata, "uid", json_string(member->stack, "uid"));
    else
        json_set_string(metadata, "resourceVersion", VERSION_OF_NO_OBJECT);
    return request_new_apply(path, manifest, DETAIL_FULL);
}

static struct error *note_answer(struct stack_set *set, struct member *member,
                                 struct request *request)
{
    OWNED(cJSON_Delete) cJSON *answer = NULL;
    OWNED(error_free) struct error *error = request_result(request, &answer);
    struct write *write = map_ensure(&set->writes, member->cluster, sizeof *write);
    bool is_taken = api_is_conflict(error) && !member->stack;

    if (error && !api_is_refusal(error) && !is_taken)
        return TAKE(error);
    const char *uid =
        text_or(json_string(answer, "metadata.uid"), json_string(member->stack, "uid"));
    *write = (struct write){member->template, hash_of_text(text_or(uid, "")),
                            .generation = json_integer(answer, "metadata.generation", 0)};
    if (!error) {
        informer_offer(set->members, answer);
        return NULL;
    }
    explain_error(error, kind_rules_for("evenkeel.dev/Stack"));

    OWNED(free) char *line = text_one_line(error->message, sizeof write->refusal - 1);
    snprintf(write->refusal, sizeof write->refusal, "%s",
             is_taken ? "a Stack of its name exists that is no member" : line);
    write->retry_ms = clock_steady_ms() + REFUSAL_RETRY_MS;
    return NULL;
}

static struct request *prepare(struct stack_set *set, struct member *member)
{
    OWNED(cJSON_Delete) cJSON *manifest = NULL;
    OWNED(error_free)
    struct error *error = template_render(set->document, member->secret, &manifest);

    if (error) {
        member->problem = TAKE(error->message);
        return NULL;
    }
    member->template = digest_from_text(object_annotation(manifest, ANNOTATION_TEMPLATE));
    return json_member(member->stack, "deleting") ? NULL : write_for(set, member, manifest);
}

static void request_free_any(void *request)
{
    request_free(request);
}

struct error *members_write(struct stack_set *set)
{
    OWNED(list_done) struct list written = {0};
    struct list requests = {0};
    struct error *first = NULL;

    LIST_FOREACH (struct member, member, &set->selected) {
        struct request *request = requests.count < WRITES_PER_PASS ? prepare(set, member) : NULL;

        if (request) {
            list_add(&requests, request);
            list_add(&written, member);
        }
    }
    client_run_all(set->client, &requests);
    for (size_t i = 0; i < requests.count; i++) {
        OWNED(error_free)
        struct error *error = note_answer(set, written.items[i], requests.items[i]);

        if (!first)
            first = TAKE(error);
    }
    set->has_more_to_write = requests.count > 0;
    list_clear(&requests, request_free_any);
    return error_wrap(first, "cannot write a member");
}

struct error *members_approve(struct stack_set *set)
{
    LIST_FOREACH (struct member, member, &set->selected) {
        if (!member->approved && member_has_stale_approval(member))
            TRY(approve(set, member->stack, ""));
        if (!member->approved)
            continue;
        TRY(approve(set, member->stack, json_string(member->stack, "desired.digest")));
        member->standing =
            member->standing == STANDING_AWAITING ? STANDING_UPDATING : member->standing;
        stack_set_announce(set, REASON_APPROVED, "%s may go to %s", member->cluster,
                           text_or(json_string(member->stack, "desired.version"), ""));
    }
    return NULL;
}

bool members_has_written(const struct stack_set *set, const cJSON *stack)
{
    const struct write *last = map_get(&set->writes, text_or(json_string(stack, "cluster"), ""));

    return last && last->uid_hash == hash_of_text(text_or(json_string(stack, "uid"), "-"));
}
