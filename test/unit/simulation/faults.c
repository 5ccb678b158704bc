#include "world.h"

#include "../support.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/kube/api_error.h"

#define PLANNED_HITS 2

const char *const fault_names[FAULT_COUNT] = {
    [FAULT_NONE] = "no fault",
    [FAULT_CONFLICT] = "409",
    [FAULT_THROTTLED] = "429",
    [FAULT_SERVER_ERROR] = "500",
    [FAULT_FORBIDDEN] = "403",
    [FAULT_LOST_REQUEST] = "a lost request",
    [FAULT_LOST_ANSWER] = "a lost answer",
    [FAULT_LATE_SERVER_ERROR] = "a 504 after the write",
    [FAULT_CRASH_BEFORE] = "a crash before the request",
    [FAULT_CRASH_AFTER] = "a crash before the answer",
    [FAULT_NOT_FOUND] = "404",
};

const char *const stage_names[STAGE_COUNT] = {
    "read", "load", "resolve", "observe", "commit", "execute", "audit", "report", "finalize",
};

enum stage stage_of(const struct api_request *request)
{
    const struct resource *resource = request->resource;
    bool reads = api_request_is(request, "GET");

    if (!resource || (resource == &resource_definitions && !request->key))
        return STAGE_OBSERVE;
    if (request->name != NAME_NONE || resource == &resource_pods)
        return STAGE_EXECUTE;
    if (request->is_of_status || resource == &resource_events)
        return STAGE_REPORT;
    if (resource == &resource_config_maps)
        return STAGE_RESOLVE;
    if (resource == &resource_secrets && (!request->key || api_request_is(request, "DELETE")))
        return STAGE_AUDIT;
    if (resource == &resource_secrets)
        return reads ? STAGE_LOAD : STAGE_COMMIT;
    if (resource == &resource_stacks && reads)
        return STAGE_READ;
    return STAGE_FINALIZE;
}

bool fault_reaches_server(enum fault fault)
{
    return fault == FAULT_NONE || fault == FAULT_LOST_ANSWER || fault == FAULT_LATE_SERVER_ERROR ||
           fault == FAULT_CRASH_AFTER;
}

bool fault_is_crash(enum fault fault)
{
    return fault == FAULT_CRASH_BEFORE || fault == FAULT_CRASH_AFTER;
}

struct error *fault_error(enum fault fault)
{
    switch (fault) {
    case FAULT_CONFLICT:
        return status_error(HTTP_CONFLICT, "injected conflict");
    case FAULT_THROTTLED:
        return status_error(HTTP_TOO_MANY_REQUESTS, "injected throttling");
    case FAULT_SERVER_ERROR:
        return status_error(HTTP_SERVER_ERROR, "injected server error");
    case FAULT_LATE_SERVER_ERROR:
        return status_error(504, "injected timeout of etcd");
    case FAULT_FORBIDDEN:
        return status_error(HTTP_FORBIDDEN, "it is forbidden: User \"injected\" cannot do that");
    case FAULT_NOT_FOUND:
        return status_error(HTTP_NOT_FOUND, "injected: the requested resource is not found");
    default:
        return error_of_kind(ERROR_NO_ANSWER, "injected: no answer");
    }
}

/* The operator has to believe a server that says that the Stack or a Secret does not exist. */
static bool may_strike(enum fault fault, enum stage stage, const char *method)
{
    return fault != FAULT_NOT_FOUND || stage == STAGE_OBSERVE ||
           text_is_one_of(method, CHOICES("PATCH", "LIST"));
}

static enum fault planned_fault(struct faults *faults, enum stage stage, const char *method,
                                const char *path)
{
    if (faults->planned.fault == FAULT_NONE || faults->planned.hits == PLANNED_HITS ||
        faults->requests < faults->planned.number)
        return FAULT_NONE;

    OWNED(free) char *target = text_format("%s %s", method, path);
    if (!faults->planned.target)
        faults->planned.target = text_copy(target);
    if (!text_equal(target, faults->planned.target) ||
        !may_strike(faults->planned.fault, stage, method))
        return FAULT_NONE;
    faults->planned.hits++;
    return faults->planned.fault;
}

/* Crashes are rarer than the rest, or no timeout would ever be reached. */
static enum fault any_fault(struct world *world)
{
    if (world_chance(world, 8))
        return world_chance(world, 50) ? FAULT_CRASH_BEFORE : FAULT_CRASH_AFTER;
    return FAULT_CONFLICT + world_pick(world, FAULT_CRASH_BEFORE - FAULT_CONFLICT);
}

enum fault faults_choose(struct world *world, enum stage stage, const char *method,
                         const char *path)
{
    struct faults *faults = &world->faults;
    int64_t now_ms = world->cluster.now_ms;

    faults->requests++;
    faults->stages_seen[stage] = true;
    if (faults->sorts)
        list_add(faults->sorts, text_format("%s %s%s", stage_names[stage], method,
                                            text_contains(path, "dryRun") ? " (dry run)" : ""));
    if (now_ms < faults->outage_until_ms) {
        world->process.outage_ms = now_ms;
        return FAULT_LOST_REQUEST;
    }
    if (now_ms < faults->lasting[stage].until_ms)
        return faults->lasting[stage].fault;
    if (world_chance(world, faults->percent))
        return any_fault(world);
    return planned_fault(faults, stage, method, path);
}

void faults_make_last(struct world *world, enum stage stage, int64_t duration_ms)
{
    enum fault fault = FAULT_CONFLICT + world_pick(world, FAULT_LOST_ANSWER - FAULT_CONFLICT);

    world_trace(world, "cluster: the %s stage meets %s for %d ms", stage_names[stage],
                fault_names[fault], (int)duration_ms);
    world->faults.lasting[stage].fault = fault;
    world->faults.lasting[stage].until_ms = world->cluster.now_ms + duration_ms;
}

void faults_stop(struct world *world)
{
    world_trace(world, "cluster: the faults stop");
    free(world->faults.planned.target);
    world->faults = (struct faults){0};
}
