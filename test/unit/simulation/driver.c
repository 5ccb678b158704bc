/* The passes of reconcile.c, on simulated time and with faults. A pass runs only when the last one
 * asked for it or a watch brings news, so a wake-up that the planner forgets shows as a stall. */
#include "world.h"

#include "../support.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/plan/status.h"

#define WALL_CLOCK_OFFSET_MS ((int64_t)1700000000 * SECOND_MS)
#define RETRY_MS 100
#define LISTING_MS 30

void process_done(struct process *process)
{
    model_done(&process->model);
    FOR_EACH_NAME (name) {
        error_free(process->views[name].problem);
        shared_release(process->watched[name].cached);
        shared_release(process->watched[name].job_ending);
    }
    *process = (struct process){0};
}

void driver_restart(struct world *world)
{
    world_trace(world, "operator: starts");
    process_done(&world->process);
    world->process.listed_ms = world->cluster.now_ms + LISTING_MS;
}

void driver_note_edit(struct world *world)
{
    world->process.spec_is_current = false;
    world->process.due_ms = world->cluster.now_ms;
}

static bool fault_strikes(struct world *world)
{
    return world_chance(world, world->fault_percent);
}

static void read_clocks(struct world *world)
{
    world->process.model.now_ms = ++world->cluster.now_ms;
    world->process.model.wall_ms = world->cluster.now_ms + WALL_CLOCK_OFFSET_MS;
}

static struct stack_spec *spec_of(const struct settings *settings)
{
    OWNED(cJSON_Delete)
    cJSON *document = json_of("{'metadata': {'namespace': 'shop', 'name': 'app', 'annotations':"
                              " {'" ANNOTATION_RECONCILE "': '%u'}}}",
                              settings->reconcile_request);
    struct stack_spec *spec = spec_new(document);

    spec->suspend = settings->suspend;
    spec->rollback = settings->rollback;
    spec->deleting = settings->deleting;
    spec->adopt = settings->adopt;
    spec->deletion_policy = settings->deletion_policy;
    spec->max_attempts = settings->max_attempts;
    spec->retry_delay_ms = 5 * SECOND_MS;
    return spec;
}

static void read_spec(struct world *world)
{
    struct process *process = &world->process;
    struct model *model = &process->model;
    struct stack_spec *old = model->spec;
    bool interval_is_over = !old || model->now_ms >= process->interval_ms + old->interval_ms;

    if (process->spec_is_current && !interval_is_over)
        return;
    model->spec = spec_of(&world->settings);
    process->spec_is_current = true;
    if (interval_is_over || !spec_keeps_objects_alike(old, model->spec)) {
        model_verify_all(model);
        process->interval_ms = model->now_ms;
    }
    spec_free(old);
}

static struct ledger *decode_stored_ledger(const struct world *world)
{
    struct ledger *ledger = NULL;

    if (world->stored_ledger.length == 0)
        return ledger_new();
    assert_ok(ledger_decode(&world->stored_ledger, &ledger));
    return ledger;
}

static const struct revision *load_edition(struct model *model, const struct edition *edition)
{
    struct revision *revision = NULL;

    assert_ok(revision_decode(&edition->encoded, &revision));
    return model_keep_revision(model, revision);
}

/* A revision that the ledger has let go of cannot be had again. */
static void load_needed_revisions(struct world *world)
{
    struct model *model = &world->process.model;
    OWNED(map_done) struct map needed = {0};

    model_needed_revisions(model, &needed);
    MAP_FOREACH (digest, &needed)
        if (!model_revision(model, digest->key) && map_has(&model->ledger->revisions, digest->key))
            load_edition(model, world_edition(world, digest->key));
    MAP_FOREACH (slot, &model->revisions)
        if (slot->value != model->desired && !map_has(&needed, slot->key))
            revision_free(map_remove(&model->revisions, slot->key));
}

static void load_and_resolve(struct world *world)
{
    struct process *process = &world->process;
    struct model *model = &process->model;

    if (!model->ledger) {
        model_reset_stopwatches(model);
        model->ledger = decode_stored_ledger(world);
    }
    if (process->resolved != world->desired && !model->spec->deleting) {
        model->desired = load_edition(model, world->desired);
        process->resolved = world->desired;
    }
    load_needed_revisions(world);
}

static void note_completion(struct world *world)
{
    struct edition *completed = world_completed(world);

    if (!completed)
        return;
    completed->has_completed = true;
    FOR_EACH_NAME (name)
        if (completed->payload.entries[name].present)
            world->cluster.objects[name].borrowed = false;
}

static void note_adoptions(struct world *world, const struct plan *plan)
{
    FOR_EACH_NAME (name)
        if (!ledger_find(world->committed, catalog[name].key))
            world->may_be_adopted[name] = false;
    LIST_FOREACH (struct step, step, &plan->steps)
        if (step->verb == VERB_ADOPT)
            world->may_be_adopted[name_of_key(step->object->key)] = true;
}

static void store_ledger(struct world *world)
{
    buffer_done(&world->stored_ledger);
    ledger_encode(world->process.model.ledger, &world->stored_ledger);
    ledger_free(world->committed);
    world->committed = decode_stored_ledger(world);
    note_completion(world);
    check_inventory(world);
}

/* A commit that fails may have been stored all the same. */
static bool commit(struct world *world)
{
    struct model *model = &world->process.model;

    if (!model->ledger->dirty)
        return true;

    bool fails = fault_strikes(world);
    bool is_stored = !fails || world_chance(world, 50);
    if (is_stored)
        store_ledger(world);
    model->ledger->dirty = false;
    if (fails) {
        world_trace(world, "operator: the commit fails, %s",
                    is_stored ? "but is stored" : "unstored");
        ledger_free(TAKE(model->ledger));
    }
    return !fails;
}

static void trace_step(const struct world *world, const struct step *step,
                       const struct outcome *outcome)
{
    static const char *const verbs[] = {"look up", "inspect", "dry-run", "apply",      "mark",
                                        "adopt",   "release", "delete",  "delete with"};
    const char *result = outcome->changed ? "changed" : outcome->gone ? "gone" : "ok";

    world_trace(world, "operator: %s %s (purpose %d, revision %s): %s", verbs[step->verb],
                step->object->key, step->purpose, step->revision ? step->revision->version : "none",
                outcome->error ? outcome->error->message : result);
}

static struct outcome serve(struct world *world, const struct step *step)
{
    const struct cluster before = world->cluster;
    const struct manifest *manifest = NULL;

    if (step->revision) {
        const struct edition *edition = world_edition(world, step->revision->digest.text);

        manifest = &edition->payload.entries[name_of_key(step->object->key)].manifest;
    }

    struct outcome outcome = cluster_serve(&world->cluster, step, manifest);
    trace_step(world, step, &outcome);
    check_step(world, step, &before);
    check_inventory(world);
    return outcome;
}

/* Either the request or its answer is lost, and the operator cannot tell which. */
static struct outcome lose(struct world *world, const struct step *step)
{
    struct outcome outcome = world_chance(world, 50) ? serve(world, step) : (struct outcome){0};

    outcome_done(&outcome);
    outcome.error = world_chance(world, 50) ? error_of_kind(ERROR_NO_ANSWER, "no answer")
                                            : status_error(HTTP_SERVER_ERROR, "etcd timed out");
    trace_step(world, step, &outcome);
    return outcome;
}

/* False if the server was unreachable. */
static bool take_step(struct world *world, const struct step *step)
{
    struct outcome outcome = fault_strikes(world) ? lose(world, step) : serve(world, step);
    bool reached = !api_is_unreachable(outcome.error);

    if (outcome.seen && outcome.seen->labelled && step->verb != VERB_DRY_RUN)
        watch_offer(world, name_of_key(step->object->key), outcome.seen);
    record(&world->process.model, step, &outcome);
    outcome_done(&outcome);
    return reached;
}

static bool execute(struct world *world, const struct plan *plan)
{
    bool reached = true;

    read_clocks(world);
    LIST_FOREACH (struct step, step, &plan->steps)
        reached &= take_step(world, step);
    return reached;
}

static void die_in_batch(struct world *world, const struct plan *plan)
{
    LIST_FOREACH (struct step, step, &plan->steps) {
        if (world_chance(world, 50)) {
            struct outcome unheard = serve(world, step);

            outcome_done(&unheard);
        }
    }
    driver_restart(world);
}

static void send_notices(struct world *world)
{
    struct list *notices = &world->process.model.events;

    LIST_FOREACH (struct event, notice, notices)
        world_trace(world, "event: %s", notice->message);
    events_clear(notices);
}

static void report(struct world *world, const struct plan *plan)
{
    cJSON *status = status_build(&world->process.model, plan, world->status);

    cJSON_Delete(world->status);
    world->status = status;
}

static int64_t next_pass_ms(const struct process *process, const struct plan *plan)
{
    const struct model *model = &process->model;
    int64_t due_ms = MIN(plan->wake_ms, process->interval_ms + model->spec->interval_ms);

    if (plan_is_busy(plan))
        return model->now_ms;
    return plan->steps.count > 0 ? MIN(due_ms, model->verify_ms) : due_ms;
}

static void come_back_at(struct world *world, int64_t due_ms)
{
    world->process.due_ms = MIN(world->process.due_ms, due_ms);
    world->immediate_passes = due_ms <= world->cluster.now_ms ? world->immediate_passes + 1 : 0;
    check_pace(world);
}

static void carry_out(struct world *world, const struct plan *plan)
{
    bool committed = commit(world);

    note_adoptions(world, plan);
    send_notices(world);
    if (committed && fault_strikes(world) && world_chance(world, 30)) {
        die_in_batch(world, plan);
    } else if (committed && execute(world, plan)) {
        /* Status costs more than the rest of a pass, and a busy one has a successor at once. */
        if (!plan_is_busy(plan) || world_chance(world, 10))
            report(world, plan);
        world->process.may_focus =
            !plan_is_busy(plan) && !plan->listing && model_only_maintains(&world->process.model);
        come_back_at(world, next_pass_ms(&world->process, plan));
    } else {
        come_back_at(world, world->cluster.now_ms + RETRY_MS);
    }
}

/* As the operator does for the objects that a watch has named, here for any. */
static bool repairs_in_focus(struct world *world)
{
    struct model *model = &world->process.model;
    OWNED(plan_done) struct plan plan = {0};
    OWNED(map_done) struct map keys = {0};

    if (!world->process.may_focus || !world->process.spec_is_current || !world_chance(world, 50))
        return false;
    FOR_EACH_NAME (name)
        if (world_chance(world, 50))
            map_slot(&keys, catalog[name].key);
    watch_observe(world);
    decide_for(model, &keys, &plan);
    if (!plan_is_busy(&plan))
        return false;

    bool committed = commit(world);
    note_adoptions(world, &plan);
    world->process.may_focus = committed && execute(world, &plan);
    come_back_at(world, world->cluster.now_ms);
    return true;
}

static void run_pass(struct world *world)
{
    struct model *model = &world->process.model;
    OWNED(plan_done) struct plan plan = {0};

    world->process.due_ms = NEVER_MS;
    read_clocks(world);
    if (repairs_in_focus(world))
        return;
    world->process.may_focus = false;
    read_spec(world);
    load_and_resolve(world);
    watch_observe(world);
    decide(model, &plan);
    if (model->spec->deleting && map_count(&model->ledger->inventory) == 0)
        world->finalized = true;
    else
        carry_out(world, &plan);
}

void driver_run_for(struct world *world, int64_t duration_ms)
{
    struct cluster *cluster = &world->cluster;
    int64_t end_ms = cluster->now_ms + duration_ms;

    while (cluster->now_ms < end_ms && !world->finalized && !world->violation) {
        int64_t controllers_ms = cluster_run_controllers(cluster);
        int64_t watches_ms = watch_deliver(world);
        int64_t news_ms = MIN(controllers_ms, watches_ms);

        if (world->process.due_ms <= cluster->now_ms)
            run_pass(world);
        else
            cluster->now_ms = MIN(MIN(news_ms, world->process.due_ms), end_ms);
    }
}
