/* Removing the Stacks of clusters that have left a StackSet, or of a StackSet that is deleted. */
#include "stackset.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/selector.h"
#include "evenkeel/payload/marks.h"
#include "evenkeel/state/blobs.h"

/* How soon a removal is considered again, after its reasons have changed under it. */
#define RECONSIDER_MS 250

static const char *cluster_of(const cJSON *stack)
{
    return text_or(json_string(stack, "cluster"), "");
}

static bool is_being_deleted(const cJSON *object)
{
    return json_string(object, "metadata.deletionTimestamp") != NULL;
}

static struct error *reasons_have_changed(void)
{
    return error_of_kind(ERROR_CONFLICT, "the reasons for it have changed");
}

/* `stack` is the watch's summary, and `latest` gets the Stack as the server has it. */
static struct error *confirm_member(struct stack_set *set, const cJSON *stack, const char *path,
                                    cJSON **latest)
{
    TRY(client_get(set->client, path, DETAIL_METADATA, latest));
    if (text_equal(json_string(*latest, "metadata.uid"), json_string(stack, "uid")) &&
        text_equal(object_label(*latest, LABEL_STACK_SET), set->subject.name))
        return NULL;
    return reasons_have_changed();
}

static struct error *confirm_set(struct stack_set *set)
{
    OWNED(free)
    char *path = resource_path(&resource_stack_sets, set->subject.namespace, set->subject.name);
    OWNED(cJSON_Delete) cJSON *latest = NULL;
    bool is_uninstalling = false;

    TRY(client_get(set->client, path, DETAIL_METADATA, &latest));
    if (is_being_deleted(latest))
        TRY(owned_is_going(set->client, &resource_definitions, STACK_SET_DEFINITION,
                           &is_uninstalling));
    if (text_equal(json_string(latest, "metadata.uid"), set->subject.uid) &&
        json_integer(latest, "metadata.generation", -1) ==
            json_integer(set->document, "metadata.generation", 0) &&
        is_being_deleted(latest) == is_being_deleted(set->document) && !is_uninstalling)
        return NULL;
    return reasons_have_changed();
}

/* The server matches the selector, as it does when the clusters are listed. */
static struct error *confirm_not_selected(struct stack_set *set, const cJSON *stack)
{
    OWNED(free) char *secrets = resource_path(&resource_secrets, set->subject.namespace, NULL);
    OWNED(free) char *name = text_url_escape(cluster_of(stack));
    OWNED(free) char *path = text_format("%s?fieldSelector=metadata.name%%3D%s", secrets, name);
    OWNED(free) char *selector = selector_text(json_get(set->document, "spec.clusters"));
    OWNED(cJSON_Delete) cJSON *selected = NULL;

    TRY(client_list(set->client, path, selector, DETAIL_METADATA_LIST, &selected));
    if (!selected->child || object_label(selected->child, LABEL_STATE_OF))
        return NULL;
    return reasons_have_changed();
}

/* Without its Secret nothing can be deleted now, and nothing should be if the Secret is made again
 * and has yet to get its labels. */
static struct error *is_to_be_uninstalled(struct stack_set *set, const cJSON *stack,
                                          bool *uninstall)
{
    OWNED(free)
    char *path = resource_path(&resource_secrets, set->subject.namespace,
                               text_or(json_string(stack, "cluster"), "-"));

    *uninstall = is_being_deleted(set->document);
    if (*uninstall || !text_equal(json_string(set->document, "spec.onClusterRemoved"), "Delete"))
        return NULL;

    OWNED(cJSON_Delete) cJSON *secret = NULL;
    OWNED(error_free) struct error *error = client_get(set->client, path, DETAIL_METADATA, &secret);
    *uninstall =
        secret && text_equal(json_string(secret, "metadata.uid"), json_string(stack, "secret"));
    return api_is_not_found(error) ? NULL : TAKE(error);
}

/* `latest` is the Stack as it was checked, and then as it has been patched. */
static struct error *orphan(struct stack_set *set, const char *path, cJSON **latest)
{
    OWNED(cJSON_Delete) cJSON *checked = TAKE(*latest);
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateObject();

    json_set_string(json_ensure_object(patch, "metadata"), "resourceVersion",
                    json_string(checked, "metadata.resourceVersion"));
    json_set_string(json_ensure_object(patch, "spec"), "deletionPolicy", "Orphan");
    TRY(client_run(set->client, request_new_patch(path, MEDIA_MERGE_PATCH, patch, DETAIL_FULL),
                   latest));
    informer_offer(set->members, *latest);
    return NULL;
}

static struct error *delete_stack(struct stack_set *set, const char *path, const cJSON *latest)
{
    struct request *request = request_new_delete(path, json_string(latest, "metadata.uid"),
                                                 json_string(latest, "metadata.resourceVersion"));

    return client_run(set->client, request, NULL);
}

/* The reasons are the StackSet, the cluster's Secret and the member itself. Each is read again for
 * each member, since the watch may lag and a whole fleet takes a while. A change is a conflict. */
static struct error *remove_member(struct stack_set *set, const cJSON *stack)
{
    OWNED(free)
    char *path =
        resource_path(&resource_stacks, set->subject.namespace, json_string(stack, "name"));
    OWNED(cJSON_Delete) cJSON *latest = NULL;
    bool uninstall = false;

    TRY(is_to_be_uninstalled(set, stack, &uninstall));

    bool orphans = !uninstall ||
                   text_equal(json_string(set->document, "spec.template.deletionPolicy"), "Orphan");
    bool is_deleting = json_member(stack, "deleting") != NULL;
    if (is_deleting && (!orphans || text_equal(json_string(stack, "policy"), "Orphan")))
        return NULL;

    /* To orphan a member that is being deleted already is urgent, and loses nothing. */
    if (!is_deleting && !is_being_deleted(set->document))
        TRY(confirm_not_selected(set, stack));
    if (!is_deleting)
        TRY(confirm_set(set));
    TRY(confirm_member(set, stack, path, &latest));
    if (orphans)
        TRY(orphan(set, path, &latest));
    if (is_being_deleted(latest))
        return NULL;
    TRY(delete_stack(set, path, latest));
    stack_set_announce(set, REASON_REMOVED, "%s is no member any more%s", cluster_of(stack),
                       uninstall ? "" : "; its workloads stay");
    free(map_remove(&set->writes, cluster_of(stack)));
    return NULL;
}

/* A member that this process has never written may have been restored before its Secret, and to
 * remove it would delete its state. */
static bool awaits_its_secret(struct stack_set *set, const cJSON *stack)
{
    if (members_has_written(set, stack) || json_member(stack, "deleting") ||
        is_being_deleted(set->document))
        return false;

    int64_t *until_ms = map_ensure(&set->awaited, cluster_of(stack), sizeof *until_ms);
    if (*until_ms == 0)
        *until_ms = clock_steady_ms() + timing_ms(TIMING_STATE_WAIT);
    if (clock_steady_ms() >= *until_ms)
        return false;
    set->retry_ms = MIN(set->retry_ms, *until_ms);
    return true;
}

struct error *members_remove(struct stack_set *set)
{
    if (set->leaving.count == 0)
        map_clear(&set->awaited, free);
    LIST_FOREACH (cJSON, stack, &set->leaving) {
        OWNED(error_free)
        struct error *error = awaits_its_secret(set, stack) ? NULL : remove_member(set, stack);

        if (api_is_conflict(error))
            set->retry_ms = MIN(set->retry_ms, clock_steady_ms() + RECONSIDER_MS);
        else if (error && !api_is_not_found(error))
            return error_wrap(TAKE(error), "cannot remove %s", json_string(stack, "name"));
    }
    return NULL;
}
