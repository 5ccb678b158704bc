/* Runs the real operator on one thread and on simulated time. A pass runs only when the real queue
 * has its key, so a wake-up that the operator forgets shows as a stall. */
#include "world.h"

#include "../support.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/log.h"
#include "evenkeel/controller/stack/operator.h"
#include "evenkeel/runtime/pool.h"

#include <unistd.h>

struct pooled_task {
    void (*run)(void *context);
    void *context;
};

SIMULATED(clock_steady_ms);
int64_t simulated_clock_steady_ms(void)
{
    return current_world->cluster.now_ms;
}

SIMULATED(clock_wall_ms);
int64_t simulated_clock_wall_ms(void)
{
    return EPOCH_MS + current_world->cluster.now_ms + current_world->clock_error_ms;
}

SIMULATED(jitter_ms);
int64_t simulated_jitter_ms(int64_t least_ms)
{
    return least_ms + world_pick(current_world, (unsigned)least_ms + 1);
}

SIMULATED(usleep);
int simulated_usleep(useconds_t microseconds)
{
    current_world->cluster.now_ms += microseconds / 1000;
    return 0;
}

SIMULATED(log_write);
void simulated_log_write(enum log_level level UNUSED, const char *const *parts, size_t count)
{
    OWNED(buffer_done) struct buffer line = {0};

    if (!current_world->tracing)
        return;
    for (size_t i = 1; i + 1 < count; i += 2)
        buffer_printf(&line, " %s=%s", parts[i], text_or(parts[i + 1], ""));
    world_trace(current_world, "log: %s%s", parts[0], buffer_text(&line));
}

SIMULATED(controller_start);
struct controller *simulated_controller_start(struct workqueue *queue, unsigned workers UNUSED,
                                              reconciler reconcile, void *context)
{
    struct process *process = &current_world->process;

    process->queue = queue;
    process->reconcile = reconcile;
    process->context = context;
    return NULL;
}

__typeof__(workqueue_add_after) real_workqueue_add_after __asm__("__real_workqueue_add_after");

/* The queue does not say when its next key is due. */
SIMULATED(workqueue_add_after);
void simulated_workqueue_add_after(struct workqueue *queue, const char *key, int64_t delay_ms)
{
    int64_t *alarm_ms = xmalloc(sizeof *alarm_ms);

    *alarm_ms = current_world->cluster.now_ms + delay_ms;
    list_add(&current_world->process.alarms, alarm_ms);
    real_workqueue_add_after(queue, key, delay_ms);
}

SIMULATED(pool_submit);
void simulated_pool_submit(struct pool *pool UNUSED, void (*run)(void *context), void *context)
{
    struct pooled_task *task = xmalloc(sizeof *task);

    *task = (struct pooled_task){run, context};
    list_add(&current_world->process.tasks, task);
}

static void run_tasks(struct process *process)
{
    while (process->tasks.count > 0) {
        OWNED(free) struct pooled_task *task = list_remove(&process->tasks, 0);

        task->run(task->context);
    }
}

void process_stop(struct world *world)
{
    struct process *process = &world->process;

    process->crashed = true;
    run_tasks(process);
    if (process->operator)
        stack_operator_stop(process->operator);
    limiter_done(&process->limiter);
    list_free_all(&process->alarms);
    list_done(&process->tasks);
    list_done(&process->watchers);
    *process = (struct process){0};
}

void process_restart(struct world *world)
{
    process_stop(world);
    world_trace(world, "operator: starts");
    world->passes = world->requests = (struct allowance){0};

    /* Every function that takes the transport is simulated, so it is only a handle. */
    world->process.operator= stack_operator_start((struct transport *)world, NULL, 1);
}

static int64_t next_alarm_ms(struct world *world)
{
    struct list *alarms = &world->process.alarms;
    int64_t next_ms = NEVER_MS;

    for (size_t i = alarms->count; i-- > 0;) {
        int64_t alarm_ms = *(int64_t *)alarms->items[i];

        if (alarm_ms > world->cluster.now_ms)
            next_ms = MIN(next_ms, alarm_ms);
        else
            free(list_remove(alarms, i));
    }
    return next_ms;
}

/* Returns when it will notice one, if it has yet to. */
static int64_t notice_restore(struct world *world)
{
    struct process *process = &world->process;

    if (process->notices_restore_ms > world->cluster.now_ms)
        return process->notices_restore_ms;
    if (process->notices_restore_ms != 0)
        connection_note_restore(world);
    return NEVER_MS;
}

/* What a worker of runtime/controller.c does with one key. */
static void run_pass(struct world *world)
{
    struct process *process = &world->process;
    const char *key = workqueue_take(process->queue);
    int64_t come_back_ms = NEVER_MS;

    world->cluster.now_ms++;
    world_trace(world, "operator: a pass begins");
    process->generation_at_pass_start = world_generation(world);
    if (process->notices_restore_ms == 0)
        process->is_unaware_of_restore = false;
    if (watches_have_shown_stack(world))
        process->known = world->facts.settings;

    OWNED(error_free)
    struct error *error = process->reconcile(process->context, key, &come_back_ms);
    int64_t now_ms = world->cluster.now_ms;
    if (error) {
        world_trace(world, "operator: the pass fails: %s", error->message);
        workqueue_add_after(process->queue, key, limiter_delay_ms(&process->limiter, key, now_ms));
    } else {
        limiter_forget(&process->limiter, key);
    }
    if (come_back_ms != NEVER_MS)
        workqueue_add_after(process->queue, key, come_back_ms - now_ms);
    workqueue_finish(process->queue, key);
    world->immediate_passes++;
    check_pace_of_passes(world);
}

void process_run_for(struct world *world, int64_t duration_ms)
{
    struct cluster *cluster = &world->cluster;
    struct process *process = &world->process;
    int64_t end_ms = cluster->now_ms + duration_ms;

    while (cluster->now_ms < end_ms && !world_is_finalized(world) && !world->violation) {
        int64_t controllers_ms = cluster_run_controllers(cluster);
        int64_t restore_ms = notice_restore(world);
        int64_t watches_ms = watches_deliver(world);
        int64_t news_ms = MIN(controllers_ms, MIN(restore_ms, watches_ms));

        if (process->crashed) {
            process_restart(world);
        } else if (process->tasks.count > 0) {
            run_tasks(process);
        } else if (workqueue_depth(process->queue) > 0) {
            run_pass(world);
        } else {
            int64_t alarm_ms = next_alarm_ms(world);

            world->immediate_passes = 0;
            cluster->now_ms = MIN(MIN(news_ms, alarm_ms), end_ms);
        }
    }
}
