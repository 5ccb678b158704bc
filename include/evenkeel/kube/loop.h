/* The I/O thread: it drives libcurl's multi interface, timers, and tasks from other threads.
 * Callbacks run on it and must not wait. */
#pragma once

#include "evenkeel/base/memory.h"

#include <curl/curl.h>
#include <stdint.h>

struct loop;
typedef void (*loop_task)(void *context);

/* Lives inside its owner, who fills in the first two members and zeroes the rest. */
struct timer {
    loop_task fire;
    void *context;
    int64_t due_ms; /* 0 unless armed */
    struct timer *prev, *next;
};

struct transfer {
    CURL *easy;
    void (*finished)(void *context, CURLcode result);
    void *context;
};

struct loop *loop_new(void);

/* Runs the tasks that are waiting, then ends the thread and closes the connections. */
void loop_free(struct loop *loop);

/* From any other thread. Tasks run in the order given; loop_call() waits for its own. */
void loop_post(struct loop *loop, loop_task task, void *context);
void loop_call(struct loop *loop, loop_task task, void *context);

/* From the I/O thread only. */
void loop_arm(struct loop *loop, struct timer *timer, int64_t delay_ms);
void loop_disarm(struct loop *loop, struct timer *timer);
void loop_add_transfer(struct loop *loop, struct transfer *transfer);
void loop_remove_transfer(struct loop *loop, struct transfer *transfer);
