#include "cluster.h"

#include "../support.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/kube/api_error.h"

#include <stdio.h>

#define CONTROLLER_DELAY_MS 700

/* An observation with room for its strings, so that it is one shared block. */
struct snapshot {
    struct observation seen;
    char uid[12];
    char version[12];
};

static bool has_pods(enum name name)
{
    return catalog[name].nature == NATURE_WORKLOAD || catalog[name].nature == NATURE_JOB;
}

static bool has_finished(enum name name, const struct object *object)
{
    return catalog[name].nature == NATURE_JOB && object->health != HEALTH_PROGRESSING;
}

static uint64_t fingerprint_of(enum name name, const struct object *object)
{
    uint64_t edition = has_pods(name) ? object->generation : object->version;

    return (uint64_t)object->uid << 40 | edition << 8 | object->owner << 1 | object->terminating;
}

struct observation *cluster_observe(const struct cluster *cluster, enum name name)
{
    static const char *const stacks[] = {"", STACK_OWNER, "other/app", ""};
    const struct object *object = &cluster->objects[name];

    if (!object->exists)
        return NULL;

    struct snapshot *snapshot = shared_new(sizeof *snapshot);
    snprintf(snapshot->uid, sizeof snapshot->uid, "%u", object->uid);
    snprintf(snapshot->version, sizeof snapshot->version, "%u", object->version);
    snapshot->seen = (struct observation){
        .resource = catalog[name].resource,
        .uid = snapshot->uid,
        .resource_version = snapshot->version,
        .owner = stacks[object->owner],
        .rival = object->owner == OWNER_HELM ? "the Helm release other" : "",
        .writer = "",
        .health_message = object->health == HEALTH_HEALTHY ? "" : "not ready",
        .fingerprint = fingerprint_of(name, object),
        .health = object->health,
        .prune = object->manifest.prune,
        .serving = object->health == HEALTH_HEALTHY,
        .finished = has_finished(name, object),
        .terminating = object->terminating,
        .labelled = object->labelled,
        .held = object->held,
        .replace = is_replaceable(name),
        .applied_by_us = object->applied_by_us,
    };
    return &snapshot->seen;
}

bool cluster_supports(const struct cluster *cluster, enum name name)
{
    return catalog[name].support == NAME_NONE || cluster->objects[catalog[name].support].exists;
}

void cluster_touch(struct cluster *cluster, enum name name)
{
    cluster->objects[name].version = ++cluster->last_version;
}

static void call_controller(struct cluster *cluster, enum name name)
{
    struct object *object = &cluster->objects[name];

    if (object->exists && has_pods(name) && !has_finished(name, object))
        object->judged_ms = cluster->now_ms + CONTROLLER_DELAY_MS;
}

void cluster_change(struct cluster *cluster, enum name name, struct manifest manifest)
{
    struct object *object = &cluster->objects[name];

    object->manifest = manifest;
    object->generation++;
    if (catalog[name].nature == NATURE_WORKLOAD)
        object->health = HEALTH_PROGRESSING;
    call_controller(cluster, name);
    cluster_touch(cluster, name);
}

struct object *cluster_create(struct cluster *cluster, enum name name, struct manifest manifest)
{
    cluster->objects[name] = (struct object){
        .exists = true,
        .uid = ++cluster->last_version,
        .health = has_pods(name) ? HEALTH_PROGRESSING : HEALTH_HEALTHY,
    };
    cluster_change(cluster, name, manifest);
    return &cluster->objects[name];
}

void cluster_delete(struct cluster *cluster, enum name name)
{
    struct object *object = &cluster->objects[name];

    if (object->has_finalizer) {
        object->terminating = true;
        cluster_touch(cluster, name);
        return;
    }
    *object = (struct object){0};
    FOR_EACH_NAME (dependent)
        if (catalog[dependent].support == name)
            cluster->objects[dependent] = (struct object){0};
}

void cluster_set_sick(struct cluster *cluster, enum name name, bool sick)
{
    cluster->sickens[name] = sick;
    call_controller(cluster, name);
}

static enum health_state diagnose(const struct cluster *cluster, enum name name)
{
    enum flaw flaw = cluster->objects[name].manifest.flaw;

    if (flaw == FLAW_CRASHES || (cluster->sickens[name] && catalog[name].nature == NATURE_JOB))
        return HEALTH_FAILED;
    return flaw == FLAW_NEVER_READY || cluster->sickens[name] ? HEALTH_PROGRESSING : HEALTH_HEALTHY;
}

static void judge(struct cluster *cluster, enum name name)
{
    struct object *object = &cluster->objects[name];

    object->judged_ms = 0;
    object->health = diagnose(cluster, name);
    if (object->health == HEALTH_HEALTHY && catalog[name].nature == NATURE_JOB)
        cluster->job_successes[name] |= 1U << object->manifest.content;
    cluster_touch(cluster, name);
}

int64_t cluster_run_controllers(struct cluster *cluster)
{
    int64_t next_ms = NEVER_MS;

    FOR_EACH_NAME (name) {
        int64_t due_ms = cluster->objects[name].judged_ms;

        if (due_ms > cluster->now_ms)
            next_ms = MIN(next_ms, due_ms);
        else if (due_ms != 0)
            judge(cluster, name);
    }
    return next_ms;
}

static struct outcome refuse(int code, const char *message)
{
    return (struct outcome){.error = status_error(code, message)};
}

static struct outcome conflict(void)
{
    return refuse(HTTP_CONFLICT, "the object has been modified");
}

static struct outcome show(const struct cluster *cluster, enum name name)
{
    struct observation *seen = cluster_observe(cluster, name);

    return (struct outcome){.seen = seen, .gone = !seen};
}

static bool is_same_object(const struct object *object, const struct observation *seen)
{
    return object->exists && seen && object->uid == strtoul(seen->uid, NULL, 10);
}

static bool is_as_seen(const struct object *object, const struct observation *seen)
{
    return is_same_object(object, seen) &&
           object->version == strtoul(seen->resource_version, NULL, 10);
}

static bool breaks_immutability(enum name name, const struct manifest *from,
                                const struct manifest *to)
{
    bool same_work = from->content == to->content && from->flaw == to->flaw;

    return from->shape != to->shape || (catalog[name].nature == NATURE_JOB && !same_work);
}

static bool is_denied(const struct cluster *cluster, enum name name, const struct step *step,
                      const struct manifest *manifest)
{
    return cluster->refuses[name] || manifest->flaw == FLAW_INVALID ||
           (manifest->flaw == FLAW_REFUSED_LATE && step->verb != VERB_DRY_RUN);
}

static void put_marks(struct object *object)
{
    object->owner = OWNER_US;
    object->labelled = true;
}

static void store_applied(struct cluster *cluster, enum name name, const struct manifest *manifest)
{
    struct object *object = &cluster->objects[name];

    if (!object->exists)
        cluster_create(cluster, name, *manifest);
    else if (!manifest_equal(&object->manifest, manifest))
        cluster_change(cluster, name, *manifest);
    put_marks(object);
    object->applied_by_us = true;
    cluster_touch(cluster, name);
}

static struct outcome serve_apply(struct cluster *cluster, enum name name, const struct step *step,
                                  const struct manifest *manifest)
{
    const struct object *object = &cluster->objects[name];
    const struct observation *seen = step->object->live;

    if (!cluster_supports(cluster, name))
        return refuse(HTTP_NOT_FOUND, "its namespace or its kind is not found");
    if (seen ? !is_as_seen(object, seen) : object->exists)
        return conflict();
    if (is_denied(cluster, name, step, manifest))
        return refuse(HTTP_BAD_REQUEST, "the request is denied");
    if (object->exists && breaks_immutability(name, &object->manifest, manifest))
        return (struct outcome){.error = status_error(HTTP_INVALID, "field is immutable"),
                                .replaceable = step->may_replace};

    bool changes = !object->exists || !manifest_equal(&object->manifest, manifest) ||
                   !object->applied_by_us || !object->labelled;
    if (changes && step->verb == VERB_APPLY)
        store_applied(cluster, name, manifest);
    return (struct outcome){.seen = cluster_observe(cluster, name), .changed = changes};
}

/* Marking reads the object first, and goes on unless it has changed hands or its hold has. */
static struct outcome serve_mark(struct cluster *cluster, enum name name, const struct step *step)
{
    struct object *object = &cluster->objects[name];
    const struct observation *seen = step->object->live;
    OWNED(shared_release) struct observation *now = cluster_observe(cluster, name);

    if (!is_same_object(object, seen) || !text_equal(now->owner, seen->owner) ||
        !text_equal(now->rival, seen->rival) || now->held != seen->held)
        return conflict();
    if (cluster->refuses[name])
        return refuse(HTTP_BAD_REQUEST, "the request is denied");
    put_marks(object);
    object->applied_by_us |= step->verb == VERB_ADOPT;
    cluster_touch(cluster, name);
    return show(cluster, name);
}

static struct outcome serve_removal(struct cluster *cluster, enum name name,
                                    const struct step *step)
{
    struct object *object = &cluster->objects[name];

    if (!object->exists)
        return show(cluster, name);
    if (!is_as_seen(object, step->object->live))
        return conflict();
    if (cluster->refuses[name])
        return refuse(HTTP_BAD_REQUEST, "the request is denied");
    if (step->verb == VERB_RELEASE) {
        object->owner = OWNER_NOBODY;
        object->labelled = false;
        cluster_touch(cluster, name);
    } else {
        cluster_delete(cluster, name);
    }
    return show(cluster, name);
}

static struct outcome serve_inspection(const struct object *object, const struct step *step)
{
    if (!is_same_object(object, step->object->live))
        return conflict();
    if (object->manifest.flaw == FLAW_NEVER_READY)
        return (struct outcome){.trouble = text_copy("ImagePullBackOff")};
    return (struct outcome){0};
}

struct outcome cluster_serve(struct cluster *cluster, const struct step *step,
                             const struct manifest *manifest)
{
    enum name name = name_of_key(step->object->key);

    switch (step->verb) {
    case VERB_LOOK_UP:
        return show(cluster, name);
    case VERB_INSPECT:
        return serve_inspection(&cluster->objects[name], step);
    case VERB_DRY_RUN:
    case VERB_APPLY:
        return serve_apply(cluster, name, step, manifest);
    case VERB_MARK:
    case VERB_ADOPT:
        return serve_mark(cluster, name, step);
    default:
        return serve_removal(cluster, name, step);
    }
}
