/* What the command lines of the programs have in common. */
#pragma once

#include "evenkeel/base/error.h"

#include <getopt.h>

#define EXIT_USAGE 2

#define LOG_USAGE                                                                                  \
    "  --log-level LEVEL    debug, info (default), warn or error\n"                                \
    "  --log-format FORMAT  text (default) or json\n"

/* For the table of a program that logs. */
#define LOG_OPTIONS                                                                                \
    {"log-level", required_argument, NULL, 'l'},                                                   \
    {                                                                                              \
        "log-format", required_argument, NULL, 'f'                                                 \
    }

struct command {
    const char *name;
    const char *usage;
    const struct option *options; /* without --help and --version; it ends with a zeroed one */
    struct error *(*take)(void *context, int option, const char *value);
    void *context;
};

/* Exits for --help, for --version and for a mistake. */
void command_parse(const struct command *command, int argc, char **argv);
