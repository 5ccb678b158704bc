#include "evenkeel/kube/loop.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/list.h"
#include "evenkeel/base/lock.h"
#include "evenkeel/base/thread.h"

#include <semaphore.h>
#include <utlist.h>

struct posted_task {
    loop_task run;
    void *context;
    sem_t *done;
};

struct loop {
    pthread_t thread;
    CURLM *multi;
    struct timer *timers; /* unsorted: there is one per request in flight, so they are few */
    bool transfers_added;
    bool stopping;

    struct lock lock;
    struct list posted;
};

static struct list take_posted(struct loop *loop)
{
    LOCK(&loop->lock);
    struct list posted = loop->posted;

    loop->posted = (struct list){0};
    return posted;
}

static void run_posted(struct loop *loop)
{
    struct list posted = take_posted(loop);

    LIST_FOREACH (struct posted_task, task, &posted) {
        task->run(task->context);
        if (task->done)
            sem_post(task->done);
    }
    list_clear(&posted, free);
}

static struct timer *earliest_timer(const struct loop *loop)
{
    struct timer *earliest = loop->timers;
    struct timer *timer = NULL;

    DL_FOREACH (loop->timers, timer)
        if (timer->due_ms < earliest->due_ms)
            earliest = timer;
    return earliest;
}

static void run_timers(struct loop *loop)
{
    int64_t now_ms = clock_steady_ms();

    for (struct timer *timer; (timer = earliest_timer(loop)) && timer->due_ms <= now_ms;) {
        loop_disarm(loop, timer);
        timer->fire(timer->context);
    }
}

static void run_transfers(struct loop *loop)
{
    int count = 0;

    loop->transfers_added = false;
    curl_multi_perform(loop->multi, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(loop->multi, &count));) {
        void *private = NULL;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
        const struct transfer *transfer = private;
        transfer->finished(transfer->context, message->data.result);
    }
}

static void wait_for_work(struct loop *loop)
{
    const struct timer *timer = earliest_timer(loop);
    int64_t wait_ms = timer ? timer->due_ms - clock_steady_ms() : MINUTE_MS;

    if (!loop->transfers_added && wait_ms > 0)
        curl_multi_poll(loop->multi, NULL, 0, (int)MIN(wait_ms, MINUTE_MS), NULL);
}

static void *run(void *context)
{
    struct loop *loop = context;

    thread_forbid_waiting();
    while (!loop->stopping) {
        wait_for_work(loop);
        run_posted(loop);
        run_timers(loop);
        run_transfers(loop);
    }
    return NULL;
}

struct loop *loop_new(void)
{
    struct loop *loop = xcalloc(1, sizeof *loop);

    loop->multi = must_allocate(curl_multi_init());
    lock_init(&loop->lock, LOCK_LOOP);
    loop->thread = thread_start(run, loop);
    return loop;
}

static void stop(void *context)
{
    struct loop *loop = context;

    loop->stopping = true;
}

void loop_free(struct loop *loop)
{
    if (!loop)
        return;
    loop_post(loop, stop, loop);
    pthread_join(loop->thread, NULL);
    curl_multi_cleanup(loop->multi);
    lock_done(&loop->lock);
    free(loop);
}

static void post(struct loop *loop, struct posted_task task)
{
    LOCK(&loop->lock);
    struct posted_task *copy = xmalloc(sizeof *copy);

    *copy = task;
    list_add(&loop->posted, copy);
    curl_multi_wakeup(loop->multi);
}

void loop_post(struct loop *loop, loop_task task, void *context)
{
    post(loop, (struct posted_task){.run = task, .context = context});
}

void loop_call(struct loop *loop, loop_task task, void *context)
{
    sem_t done;

    sem_init(&done, 0, 0);
    post(loop, (struct posted_task){.run = task, .context = context, .done = &done});
    while (sem_wait(&done) != 0)
        continue;
    sem_destroy(&done);
}

void loop_arm(struct loop *loop, struct timer *timer, int64_t delay_ms)
{
    loop_disarm(loop, timer);
    timer->due_ms = clock_steady_ms() + MAX(delay_ms, 0);
    DL_APPEND(loop->timers, timer);
}

void loop_disarm(struct loop *loop, struct timer *timer)
{
    if (timer->due_ms == 0)
        return;
    DL_DELETE(loop->timers, timer);
    timer->due_ms = 0;
}

void loop_add_transfer(struct loop *loop, struct transfer *transfer)
{
    curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
    if (curl_multi_add_handle(loop->multi, transfer->easy) != CURLM_OK)
        must_allocate(NULL);
    loop->transfers_added = true;
}

void loop_remove_transfer(struct loop *loop, struct transfer *transfer)
{
    curl_multi_remove_handle(loop->multi, transfer->easy);
}
