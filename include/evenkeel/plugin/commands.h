/* The commands and flags, as tables that parsing, help and completion all read. */
#pragma once

#include "evenkeel/base/error.h"
#include "evenkeel/plugin/session.h"

struct flag {
    const char *name;
    char code;         /* by which commands list it */
    bool has_short;    /* `code` is also its short form */
    const char *value; /* what to call its value, or NULL if it takes none */
    const char *help;
};

struct plugin_command {
    const char *name;
    const char *flags; /* their codes, beside COMMON_FLAGS */
    bool takes_sets;
    struct error *(*run)(struct session *session);
    const char *summary;
    const char *examples;
};

#define COMMON_FLAGS "nckh"

/* Each ends with a zeroed one. */
extern const struct flag plugin_flags[];
extern const struct plugin_command plugin_commands[];

const struct plugin_command *plugin_command_named(const char *name);
bool plugin_command_takes(const struct plugin_command *command, const struct flag *flag);

/* The command that was most likely meant, or NULL. */
const char *plugin_suggest(const char *mistyped);

/* For all commands if `command` is NULL. */
void plugin_print_help(const struct plugin_command *command);

/* invocation.c. `words` are those after the program's name. */
struct invocation {
    const struct plugin_command *command;
    struct session session;
    bool wants_help;
};

MUST_USE struct error *invocation_parse(int count, char **words, struct invocation *invocation);

/* The two programs. */
int plugin_main(int argc, char **argv);
int plugin_complete(int argc, char **argv);
