/* Runs another program, with no shell. Every child process is started here. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/error.h"

#include <stdint.h>

/* In the place of a file descriptor. */
#define STREAM_NULL (-1)     /* /dev/null */
#define STREAM_CAPTURED (-2) /* added to `captured`; more than 16 MiB is an error */

struct subprocess {
    /* Both end with NULL. A program's name with no slash is looked for in PATH. */
    char *const *arguments;
    char *const *environment; /* NULL for our own */
    const char *folder;       /* NULL for our own */

    /* Its standard input, output and error. It inherits no other descriptor. */
    int streams[3];
    struct buffer *captured;

    /* It then has no terminal, and the processes that it starts are killed when it ends. */
    bool has_own_session;

    /* If set, runs in the child just before the program does. On failure it sets errno and returns
     * false. It may allocate memory only if this process has a single thread. */
    bool (*prepare)(const char *program);

    /* It is killed after this long, unless this is 0. */
    int64_t timeout_ms;

    /* If set, is called several times a second. False kills it, and gives ERROR_CANCELLED. */
    bool (*is_wanted)(void *context);
    void *context;
};

/* The path of the program that has this name, or NULL if there is none. */
char *subprocess_find_program(const char *name);

/* Waits for the program to end, and gives its status as waitpid() does. An error means that it
 * could not be started, or had to be killed. */
MUST_USE struct error *subprocess_run(const struct subprocess *subprocess, int *status);

/* An error, such as "exit status 3", for a signal or for a higher exit status than the given one.
 */
MUST_USE struct error *subprocess_check_status(int status, int highest_good_status);
