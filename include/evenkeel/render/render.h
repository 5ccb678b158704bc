/* From a source's files to its objects. */
#pragma once

#include "evenkeel/task/nats.h"

MUST_USE struct error *render_run(const struct task_message *task, struct task_message *result,
                                  cJSON *head);

/* A whole task: reads it from standard input and writes its result to standard output. The working
 * directory is the task's own. An error means that there is no result. */
MUST_USE struct error *job_run(void);

/* worker.c: takes tasks from NATS, one at a time, until SIGTERM. */
MUST_USE struct error *worker_run(const struct nats_options *options);
