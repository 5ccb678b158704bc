/* The task cache, in orders of events that real tasks meet only by chance. This file takes the
 * place of the two ways to run a task, so that a test decides when each task ends. */
#include "support.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/thread.h"
#include "evenkeel/task/cache.h"

#define TICK_MS 5

static struct {
    sem_t started;
    sem_t cancelled;
    sem_t may_end; /* a cancelled task waits for this */
    sem_t woken;
    _Atomic bool hanging; /* tasks that start now go on until they are cancelled */
} tasks;

static void await_post(sem_t *semaphore)
{
    assert_true(thread_take_by(semaphore, clock_steady_ms() + MINUTE_MS));
}

static struct error *run_task(struct patience patience, struct error *if_cancelled,
                              struct task_message **result)
{
    bool hangs = tasks.hanging;

    sem_post(&tasks.started);
    if (!hangs) {
        error_free(if_cancelled);
        TRY(task_message_new(result));
        return task_message_seal(*result, json_of("{'resolved': 'new'}"));
    }
    while (patience.lasts(patience.context))
        nanosleep(&(struct timespec){.tv_nsec = TICK_MS * 1000000L}, NULL);
    sem_post(&tasks.cancelled);
    sem_wait(&tasks.may_end);
    return if_cancelled;
}

struct error *child_run(const struct task_message *task UNUSED, struct patience patience,
                        struct task_message **result)
{
    return run_task(patience, error_of_kind(ERROR_CANCELLED, "cancelled"), result);
}

/* Whatever error follows a cancellation may be caused by it. */
struct error *nats_dispatch(struct nats *nats UNUSED, const struct task_message *task UNUSED,
                            struct patience patience, struct task_message **result)
{
    return run_task(patience, error_new("no worker finished the task"), result);
}

static void wake(void *context UNUSED, const char *subscriber UNUSED)
{
    sem_post(&tasks.woken);
}

static struct task_cache *new_cache(bool with_nats)
{
    sem_init(&tasks.started, 0, 0);
    sem_init(&tasks.cancelled, 0, 0);
    sem_init(&tasks.may_end, 0, 0);
    sem_init(&tasks.woken, 0, 0);
    tasks.hanging = true;
    return task_cache_new(with_nats ? (struct nats *)&tasks : NULL, wake, NULL);
}

typedef void (*order_function)(struct task_cache *cache, const char *key);

static void order_fetch(struct task_cache *cache, const char *key)
{
    task_cache_order_fetch(cache, key, cJSON_CreateObject());
}

static void order_render(struct task_cache *cache, const char *key)
{
    struct task_message *task = NULL;

    assert_ok(task_message_new(&task));
    task_cache_order_render(cache, key, task);
}

/* What a pass does. True if it gets the result. */
static bool ask(struct task_cache *cache, const char *key, const char *stack, order_function order)
{
    OWNED(task_message_release) struct task_message *result = NULL;
    bool due = false;

    thread_set_tenant(stack);
    assert_ok(task_cache_collect(cache, (struct task_claim){key, stack, 0}, &result, &due));
    if (due)
        order(cache, key);
    thread_set_tenant(NULL);
    return result != NULL;
}

static void subscribe_while_a_cancelled_task_ends(bool with_nats, order_function order)
{
    struct task_cache *cache = new_cache(with_nats);

    assert_false(ask(cache, "key", "a/app", order));
    await_post(&tasks.started);
    task_cache_unsubscribe(cache, "key", "a/app");
    await_post(&tasks.cancelled);

    tasks.hanging = false;
    assert_false(ask(cache, "key", "a/app", order));
    sem_post(&tasks.may_end);
    await_post(&tasks.woken);
    assert_false(ask(cache, "key", "a/app", order));
    await_post(&tasks.woken);
    assert_true(ask(cache, "key", "a/app", order));
    task_cache_free(cache);
}

static void a_cancelled_child_is_no_failure_for_the_next_subscriber(void **state UNUSED)
{
    subscribe_while_a_cancelled_task_ends(false, order_fetch);
    subscribe_while_a_cancelled_task_ends(false, order_render);
}

static void a_cancelled_nats_task_is_no_failure_for_the_next_subscriber(void **state UNUSED)
{
    subscribe_while_a_cancelled_task_ends(true, order_fetch);
    subscribe_while_a_cancelled_task_ends(true, order_render);
}

static void a_shared_fetch_does_not_wait_for_the_turn_of_who_ordered_it(void **state UNUSED)
{
    const char *const keys[] = {"1", "2", "3", "4", "5", "6", "7", "8"};
    struct task_cache *cache = new_cache(false);

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        assert_false(ask(cache, keys[i], "slow/app", order_fetch));
        await_post(&tasks.started);
    }
    tasks.hanging = false;
    assert_false(ask(cache, "shared", "slow/app", order_fetch));
    if (!ask(cache, "shared", "quick/app", order_fetch))
        await_post(&tasks.woken);
    assert_true(ask(cache, "shared", "quick/app", order_fetch));

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        sem_post(&tasks.may_end);
    task_cache_free(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cancelled_child_is_no_failure_for_the_next_subscriber),
        cmocka_unit_test(a_cancelled_nats_task_is_no_failure_for_the_next_subscriber),
        cmocka_unit_test(a_shared_fetch_does_not_wait_for_the_turn_of_who_ordered_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
