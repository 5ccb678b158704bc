/* apply: stores files in Secrets that are named after their content and never change, and then
 * points the Stack at them. That one write is the switch. */
#include "evenkeel/plugin/session.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/apply/explain.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/codec.h"
#include "evenkeel/base/hash.h"
#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/yaml.h"
#include "evenkeel/inspect/bundle.h"
#include "evenkeel/inspect/view.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/kinds.h"
#include "evenkeel/payload/revision.h"
#include "evenkeel/source/source.h"
#include "evenkeel/state/blobs.h"
#include "screen.h"

#include <stdio.h>

#define LABEL_SOURCE_OF "evenkeel.dev/source-of"
#define NAME_DIGITS 16

/* A younger Secret that nothing names may belong to an apply that is running beside this one. */
#define LEFTOVER_AGE_MS HOUR_MS

struct upload {
    struct session *session;
    const struct bundle *bundle;
    char *name; /* of the first Secret */
    size_t parts;
    char *replaced; /* the name that the Stack had before */
};

static struct error *store_part(const struct upload *upload, size_t part)
{
    const struct session *session = upload->session;
    const struct buffer *bytes = &upload->bundle->bytes;
    size_t offset = part * BLOB_PART_SIZE;
    OWNED(free) char *name = source_part_name(upload->name, part);
    OWNED(free) char *path = resource_path(&resource_secrets, session->namespace, NULL);
    OWNED(free)
    char *encoded =
        base64_encode(bytes->data + offset, MIN(BLOB_PART_SIZE, bytes->length - offset));
    OWNED(cJSON_Delete) cJSON *secret = cJSON_CreateObject();
    cJSON *metadata = json_ensure_object(secret, "metadata");
    struct request *request = request_new("POST", path, DETAIL_METADATA);

    json_set_string(metadata, "name", name);
    json_set_string(json_ensure_object(metadata, "labels"), LABEL_SOURCE_OF, session->name);
    json_set(secret, "immutable", cJSON_CreateTrue());
    json_set_string(json_ensure_object(secret, "data"), upload->bundle->key, encoded);
    request_set_body(request, MEDIA_JSON, secret);

    OWNED(error_free) struct error *error = client_run(session->client, request, NULL);
    explain_error(api_is_not_found(error) ? NULL : error, kind_rules_for("/Secret"));
    return api_is_conflict(error) ? NULL : TAKE(error);
}

static cJSON *source_of(const struct upload *upload)
{
    cJSON *source = cJSON_CreateObject();
    cJSON *secret = json_ensure_object(source, "secret");

    json_set_string(secret, "name", upload->name);
    json_set_string(secret, "key", upload->bundle->key);
    if (upload->parts > 1)
        json_set_integer(secret, "parts", (int64_t)upload->parts);
    return source;
}

static struct error *create_stack(const struct upload *upload, cJSON *document)
{
    const struct session *session = upload->session;
    OWNED(free) char *path = resource_path(&resource_stacks, session->namespace, NULL);
    struct request *request = request_new("POST", path, DETAIL_FULL);
    cJSON *spec = json_member(document, "spec");

    json_set_string(spec, "version", session->options.version);
    json_set_string(spec, "serviceAccountName", session->options.account);
    pointer_set(spec, "/actions/0/source", source_of(upload));
    follow_ask(json_ensure_object(json_member(document, "metadata"), "annotations"), false);
    request_set_body(request, MEDIA_JSON, document);
    return client_run(session->client, request, NULL);
}

static struct error *switch_source(void *context, const cJSON *latest, cJSON *patch)
{
    struct upload *upload = context;
    const struct options *options = &upload->session->options;
    const cJSON *actions = json_get(latest, "spec.actions");
    const cJSON *annotations = json_get(latest, "metadata.annotations");

    if (cJSON_GetArraySize(actions) != 1 || json_get(latest, "metadata.deletionTimestamp"))
        return error_new("it is being deleted, or has just been given other actions");
    text_replace(&upload->replaced, text_copy(json_string(actions->child, "source.secret.name")));

    cJSON *asking = annotations ? cJSON_Duplicate(annotations, true) : cJSON_CreateObject();
    follow_ask(asking, true);
    patch_add(patch, "add", "/metadata/annotations", asking);
    patch_add(patch, "add", "/spec/actions/0/source", source_of(upload));
    if (options->account)
        patch_add(patch, "add", "/spec/serviceAccountName", cJSON_CreateString(options->account));
    if (options->version)
        patch_add(patch, "add", "/spec/version", cJSON_CreateString(options->version));
    else if (json_get(latest, "spec.version") && !text_equal(upload->replaced, upload->name))
        patch_add(patch, "remove", "/spec/version", NULL); /* it was the label of other content */
    if (json_get(latest, "spec.pinnedDigest"))
        patch_add(patch, "remove", "/spec/pinnedDigest", NULL);
    return NULL;
}

/* So that the Secret goes when the Stack does. */
static struct request *tie_to(const char *path, const cJSON *stack)
{
    OWNED(cJSON_Delete) cJSON *patch = cJSON_CreateObject();
    cJSON *owner = json_append_object(
        cJSON_AddArrayToObject(json_ensure_object(patch, "metadata"), "ownerReferences"));

    json_set_string(owner, "apiVersion", resource_stacks.api_version);
    json_set_string(owner, "kind", resource_stacks.kind);
    json_set_string(owner, "name", json_string(stack, "metadata.name"));
    json_set_string(owner, "uid", json_string(stack, "metadata.uid"));
    return request_new_patch(path, MEDIA_MERGE_PATCH, patch, DETAIL_METADATA);
}

static struct error *tidy_secret(const struct upload *upload, const cJSON *secret,
                                 const cJSON *stack)
{
    const char *name = text_or(json_string(secret, "metadata.name"), "-");
    OWNED(free) char *path = resource_path(&resource_secrets, upload->session->namespace, name);
    int64_t created_ms = clock_wall_ms();

    timestamp_parse(json_string(secret, "metadata.creationTimestamp"), &created_ms);
    if (text_starts_with(name, upload->name))
        return client_run(upload->session->client, tie_to(path, stack), NULL);
    if (!text_equal(json_string(cJSON_GetArrayItem(json_get(stack, "spec.actions"), 0),
                                "source.secret.name"),
                    upload->name))
        return NULL; /* another apply has come since, and may have gone back to this one */
    if ((upload->replaced && text_starts_with(name, upload->replaced)) ||
        clock_wall_ms() - created_ms > LEFTOVER_AGE_MS)
        return client_run(upload->session->client, request_new("DELETE", path, DETAIL_METADATA),
                          NULL);
    return NULL;
}

static struct error *tidy_secrets(const struct upload *upload)
{
    OWNED(cJSON_Delete) cJSON *stack = NULL;
    OWNED(free) char *path = resource_path(&resource_secrets, upload->session->namespace, NULL);
    OWNED(free) char *selector = text_format(LABEL_SOURCE_OF "=%s", upload->session->name);
    OWNED(cJSON_Delete) cJSON *secrets = NULL;
    const cJSON *secret = NULL;

    TRY(client_list(upload->session->client, path, selector, DETAIL_METADATA_LIST, &secrets));
    TRY(session_get(upload->session, &stack));
    cJSON_ArrayForEach (secret, secrets)
        TRY(tidy_secret(upload, secret, stack));
    return NULL;
}

static struct error *upload_and_switch(struct upload *upload, const struct view *view, bool exists)
{
    struct session *session = upload->session;
    OWNED(free) char *path = session_path(session);

    for (size_t part = 0; part < upload->parts; part++)
        TRY(error_wrap(store_part(upload, part), "cannot store the files"));
    TRY(session_explain(session, exists ? client_update(session->client, path, DETAIL_FULL,
                                                        switch_source, upload, NULL)
                                        : create_stack(upload, view->document)));
    screen_line(PLAIN, "%s: %s from %s", session->name, exists ? "updated" : "created",
                upload->bundle->label);

    OWNED(error_free) struct error *untidy = tidy_secrets(upload);
    if (untidy)
        screen_complain("warning: cannot clear away old Secrets: %s", untidy->message);
    return NULL;
}

static struct error *print_objects(const struct revision *revision)
{
    OWNED(item_reader_done) struct item_reader reader = {0};

    LIST_FOREACH (struct item, item, &revision->items) {
        OWNED(cJSON_Delete) cJSON *object = NULL;

        TRY(item_read(&reader, revision, item, &object));

        OWNED(free) char *text = yaml_print(object); /* which escapes control characters */
        printf("---\n%s", text);
    }
    return NULL;
}

struct error *run_apply(struct session *session)
{
    OWNED(bundle_done) struct bundle bundle = {0};
    OWNED(view_done) struct view view = {0};
    OWNED(revision_free) struct revision *revision = NULL;
    bool exists = false;

    TRY(bundle_read(session->options.file, &bundle));
    TRY(session_view(session, &view, &exists));
    TRY(view_check_single_action(&view));
    if (session->options.dry_run)
        TRY(view_load(&view));

    /* A chart is left to the operator, so that apply needs no Helm here. */
    if (session->options.dry_run || !bundle.needs_tools)
        TRY(view_build(&view, &bundle, &revision));
    if (revision && session->options.dry_run)
        return print_objects(revision);

    struct digest digest = digest_of(bundle.bytes.data, bundle.bytes.length);
    OWNED(free)
    char *name = text_format("%s.source-%.*s", session->name, NAME_DIGITS, digest_hex(&digest));
    struct upload upload = {session, &bundle, name,
                            .parts = (bundle.bytes.length + BLOB_PART_SIZE - 1) / BLOB_PART_SIZE};
    struct error *error = upload_and_switch(&upload, &view, exists);
    free(upload.replaced);
    return error || session->options.no_wait ? error : follow(session, view.document);
}
