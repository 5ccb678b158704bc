/* Stands in for the operator's connection: carries its requests to the simulated server, with
 * faults, and lets the rest of the world go on between them. */
#include "world.h"

#include "../support.h"

#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/client.h"
#include "evenkeel/kube/restore.h"

#define HTTP_OK 200
#define INTERJECTION_PERCENT 4

static void trace_request(const struct world *world, const struct api_request *request,
                          enum fault fault)
{
    const struct error *error = request->raw->error;
    const cJSON *stack = cluster_get(&world->cluster, STACK_KEY);
    const cJSON *ready = json_find(json_get(stack, "status.conditions"), "type", "Ready");
    const char *method =
        api_request_has_type(request, MEDIA_APPLY) ? "APPLY" : request->raw->method;

    world_trace(world, "%s: %s %s%s: %s", stage_names[stage_of(request)], method,
                text_or(request->key, request->raw->path), request->is_dry_run ? " (dry run)" : "",
                fault != FAULT_NONE ? fault_names[fault]
                : error             ? error->message
                                    : "ok");
    if (request->is_of_status && request->body && !error)
        world_trace(world, "status: Ready is %s, %s: %s", json_string(ready, "status"),
                    json_string(ready, "reason"), json_string(ready, "message"));
}

/* The operator's I/O thread, and everyone else, may get their turn before any request. */
static void let_others_act(struct world *world, const struct api_request *request)
{
    if (world->interjections > 0 && world_chance(world, INTERJECTION_PERCENT)) {
        world->interjections--;
        events_interject(world, request->name);
    }
    cluster_run_controllers(&world->cluster);
    if (world_chance(world, 50))
        watches_deliver(world);
}

static void note_answer(struct world *world, const struct api_request *request)
{
    struct facts *facts = &world->facts;
    bool is_orphaning =
        world->process.known.deleting && world->process.known.deletion_policy == DELETION_ORPHAN;

    if (!request->raw->error && stage_of(request) == STAGE_READ &&
        request->raw->detail == DETAIL_FULL) {
        world->process.known = facts->settings;
        world->process.generation_read = world_generation(world);
    }
    world->events_sent += request->resource == &resource_events;

    /* Orphan is the way out of a deletion that is stuck, so it gives up on what keeps failing. */
    if (is_orphaning && stage_of(request) == STAGE_AUDIT && api_is_forbidden(request->raw->error))
        facts->state_may_stay = true;
    FOR_EACH_NAME (name)
        if (request->raw->error && is_orphaning &&
            (request->name == name || stage_of(request) == STAGE_OBSERVE))
            facts->may_be_orphan[name] = true;

    /* It also gives up on a ledger that it may not read. */
    FOR_EACH_NAME (name)
        if (is_orphaning && stage_of(request) == STAGE_LOAD &&
            api_is_forbidden(request->raw->error))
            facts->may_be_orphan[name] = true;

    /* Without its label, an object that the account may not read looks like one never created. */
    if (request->name != NAME_NONE && api_is_forbidden(request->raw->error) &&
        !world->cluster.stored.objects[request->name].labelled &&
        world->cluster.stored.objects[request->name].owner == OWNER_US)
        facts->may_be_orphan[request->name] = true;
}

static void carry(struct world *world, struct request *raw)
{
    OWNED(api_request_done) struct api_request request;

    api_request_init(&request, raw);
    if (!world->process.crashed)
        let_others_act(world, &request);
    if (world->process.crashed || world->violation) {
        raw->error = fault_error(FAULT_LOST_REQUEST);
        return;
    }

    const struct contents before = world->cluster.stored;
    enum fault fault = faults_choose(world, stage_of(&request), raw->method, raw->path);
    if (fault_reaches_server(fault))
        raw->error = api_serve(&world->cluster, &request, &raw->response);

    bool is_done = fault_reaches_server(fault) && !raw->error;
    if (fault != FAULT_NONE)
        error_replace(&raw->error, fault_error(fault));
    raw->code = raw->error ? raw->error->http_status : HTTP_OK;
    world->process.crashed = fault_is_crash(fault);
    if (world->tracing)
        trace_request(world, &request, fault);
    note_answer(world, &request);
    if (is_done)
        check_request(world, &request, before.objects);
    check_pace_of_requests(world);
}

/* The requests of a batch arrive in no certain order. */
SIMULATED(client_run_all);
void simulated_client_run_all(struct client client UNUSED, const struct list *requests)
{
    if (requests->count == 0)
        return;

    size_t first = world_pick(current_world, (unsigned)requests->count);
    current_world->cluster.now_ms++;
    for (size_t i = 0; i < requests->count; i++)
        carry(current_world, requests->items[(first + i) % requests->count]);
}

SIMULATED(client_send);
void simulated_client_send(struct client client UNUSED, struct request *request)
{
    carry(current_world, request);
    request_free(request);
}

SIMULATED(transport_last_outage_ms);
int64_t simulated_transport_last_outage_ms(const struct transport *transport UNUSED)
{
    return current_world->process.outage_ms;
}

SIMULATED(transport_restore_count);
unsigned simulated_transport_restore_count(const struct transport *transport UNUSED)
{
    return current_world->process.restores;
}

void connection_note_restore(struct world *world)
{
    world_trace(world, "operator: notices a restore");
    require(world, world->cluster.restores > 0, NAME_NONE, "sees a restore where there was none");
    world->process.notices_restore_ms = 0;
    world->process.restores++;
}

SIMULATED(transport_note_restore);
void simulated_transport_note_restore(struct transport *transport UNUSED)
{
    connection_note_restore(current_world);
}

SIMULATED(restore_report);
void simulated_restore_report(struct transport *transport UNUSED,
                              const struct resource *resource UNUSED)
{
    if (current_world->process.restores == current_world->process.restores_handled)
        connection_note_restore(current_world);
}

SIMULATED(transport_reach);
enum reach simulated_transport_reach(struct transport *transport UNUSED, char **why UNUSED)
{
    return REACH_UP;
}

SIMULATED(transport_close_after);
void simulated_transport_close_after(struct transport *transport UNUSED, int64_t delay_ms UNUSED)
{
    current_world->process.crashed = true;
}
