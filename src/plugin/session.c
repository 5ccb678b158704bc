#include "evenkeel/plugin/session.h"

#include "evenkeel/apply/explain.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/controller/stackset/member.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/kinds.h"

#define REQUEST_TIMEOUT_MS (30 * SECOND_MS)

struct error *session_open(struct session *session)
{
    struct kube_config *config = NULL;

    TRY(kube_config_load(session->options.kubeconfig, session->options.context, &config));
    session->namespace =
        text_copy(text_or(session->options.namespace, text_or(config->namespace, "default")));
    session->client.timeout_ms = REQUEST_TIMEOUT_MS;
    return transport_new(config, &session->client.transport);
}

void session_done(struct session *session)
{
    transport_free(session->client.transport);
    free(session->namespace);
}

bool session_is_about_set(const struct session *session)
{
    return session->resource == &resource_stack_sets;
}

char *session_path(const struct session *session)
{
    return resource_path(session->resource, session->namespace, session->name);
}

struct error *session_explain(const struct session *session, struct error *error)
{
    const char *missing = error ? json_string(error->status, "details.kind") : NULL;

    explain_error(error, kind_rules_for("evenkeel.dev/Stack"));
    if (!error || !api_is_not_found(error) || text_equal(missing, "namespaces"))
        return error;
    if (missing)
        error_replace(&error,
                      error_of_kind(ERROR_NOT_FOUND, "there is no %s %s in the namespace %s",
                                    session->resource->kind, session->name, session->namespace));
    else
        error_replace(&error,
                      error_new("evenkeel is not installed in this cluster: it has no kind %s",
                                session->resource->kind));
    return error;
}

struct error *session_get(const struct session *session, cJSON **object)
{
    OWNED(free) char *path = session_path(session);

    return session_explain(session, client_get(session->client, path, DETAIL_FULL, object));
}

struct error *session_merge(const struct session *session, const cJSON *patch)
{
    OWNED(free) char *path = session_path(session);
    struct request *request = request_new("PATCH", path, DETAIL_METADATA);

    /* Not as the operator's manager, whose StackSets would take the field for their own. */
    request_add_query(request, "fieldManager", "kubectl-evenkeel");
    request_set_body(request, MEDIA_MERGE_PATCH, patch);
    return session_explain(session, client_run(session->client, request, NULL));
}

static cJSON *new_document(const struct session *session)
{
    cJSON *stack = cJSON_CreateObject();
    cJSON *metadata = json_ensure_object(stack, "metadata");

    json_set_string(stack, "apiVersion", resource_stacks.api_version);
    json_set_string(stack, "kind", resource_stacks.kind);
    json_set_string(metadata, "name", session->name);
    json_set_string(metadata, "namespace", session->namespace);
    json_set_string(
        json_append_object(cJSON_AddArrayToObject(json_ensure_object(stack, "spec"), "actions")),
        "name", "main");
    return stack;
}

struct error *session_view(const struct session *session, struct view *view, bool *exists)
{
    cJSON *document = NULL;
    OWNED(error_free) struct error *error = session_get(session, &document);

    if (error && !(exists && api_is_not_found(error)))
        return TAKE(error);
    if (exists)
        *exists = !error;
    view_init(view, session->client, document ? document : new_document(session));
    return NULL;
}
