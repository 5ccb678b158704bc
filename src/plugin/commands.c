#include "evenkeel/plugin/commands.h"

#include "evenkeel/base/text.h"

#include <stdio.h>
#include <string.h>

#define WORD_LIMIT 32
#define SUGGESTION_DISTANCE 2

const struct flag plugin_flags[] = {
    {"filename", 'f', true, "PATH", "a manifest, a folder, a chart, or - for stdin"},
    {"version", 'v', false, "LABEL", "what to call this revision"},
    {"service-account", 'a', false, "NAME", "the account that writes the objects"},
    {"no-wait", 'w', false, NULL, "do not follow the change"},
    {"dry-run", 'd', false, NULL, "print the objects, and change nothing"},
    {"timeout", 't', false, "DURATION", "stop following after this long (default 30m)"},
    {"output", 'o', true, "FORMAT", "json or dot"},
    {"to", 'T', false, "DIGEST", "the revision, by the start of its digest"},
    {"namespace", 'n', true, "NAME", "else the context's"},
    {"context", 'c', false, "NAME", "else the current one"},
    {"kubeconfig", 'k', false, "FILE", "else KUBECONFIG, else ~/.kube/config"},
    {"help", 'h', true, NULL, "show this"},
    {0},
};

const struct plugin_command plugin_commands[] = {
    {"apply", "fvawdt", false, run_apply, "Make or update a Stack from files, and follow it",
     "apply shop -f deploy/ --service-account deployer\napply shop -f charts/shop --dry-run"},
    {"wait", "t", true, run_wait, "Follow a Stack until it is Ready or has failed",
     "wait shop --timeout 10m\nwait stackset/agent"},
    {"reconcile", "t", false, run_reconcile, "Ask for a fresh try, and follow it",
     "reconcile shop"},
    {"tree", "o", true, run_tree, "Show actions and objects with their health",
     "tree shop\ntree shop -o dot | dot -Tsvg >shop.svg\ntree stackset/agent"},
    {"diff", "f", false, run_diff, "Show what would change in the cluster",
     "diff shop\ndiff shop -f deploy/"},
    {"history", "", false, run_history, "List the revisions", "history shop"},
    {"rollback", "T", false, run_rollback, "Pin the previous revision, or a named one",
     "rollback shop\nrollback shop --to 3fa9c1"},
    {"unpin", "", false, run_unpin, "Follow the sources again", "unpin shop"},
    {"approve", "", false, run_approve, "Let the revision that awaits approval start",
     "approve shop"},
    {"suspend", "", true, run_suspend, "Stop changing and repairing the objects",
     "suspend shop\nsuspend stackset/agent"},
    {"resume", "", true, run_resume, "End a suspension", "resume shop"},
    {0},
};

const struct plugin_command *plugin_command_named(const char *name)
{
    for (const struct plugin_command *command = plugin_commands; command->name; command++)
        if (text_equal(command->name, name))
            return command;
    return NULL;
}

bool plugin_command_takes(const struct plugin_command *command, const struct flag *flag)
{
    return strchr(COMMON_FLAGS, flag->code) || (command && strchr(command->flags, flag->code));
}

/* Levenshtein's, a row at a time. */
static size_t distance(const char *typed, const char *name)
{
    size_t row[WORD_LIMIT + 1] = {0};
    size_t length = MIN(strlen(name), WORD_LIMIT);

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t replacing = diagonal + (*typed != name[j - 1]);

            diagonal = row[j];
            row[j] = MIN(replacing, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

const char *plugin_suggest(const char *mistyped)
{
    const char *best = NULL;
    size_t least = SUGGESTION_DISTANCE + 1;

    for (const struct plugin_command *command = plugin_commands; command->name; command++) {
        size_t far =
            text_starts_with(command->name, mistyped) ? 0 : distance(mistyped, command->name);

        if (far < least) {
            best = command->name;
            least = far;
        }
    }
    return best;
}

static void print_flags(const struct plugin_command *command)
{
    puts("\nFlags:");
    for (const struct flag *flag = plugin_flags; flag->name; flag++) {
        OWNED(free) char *whole = text_format("--%s %s", flag->name, text_or(flag->value, ""));

        if (!plugin_command_takes(command, flag))
            continue;
        printf(flag->has_short ? "  -%c, " : "      ", flag->code);
        printf("%-23s %s\n", whole, flag->help);
    }
}

static void print_examples(const char *examples)
{
    OWNED(free) char *lines = text_substitute(examples, "\n", "\n  kubectl evenkeel ");

    printf("\nExamples:\n  kubectl evenkeel %s\n", lines);
}

void plugin_print_help(const struct plugin_command *command)
{
    if (command) {
        printf("%s.\n\nUsage: kubectl evenkeel %s NAME%s [FLAG]...\n", command->summary,
               command->name, command->takes_sets ? "|stackset/NAME" : "");
    } else {
        puts("Works with evenkeel's Stacks.\n\nUsage: kubectl evenkeel COMMAND NAME "
             "[FLAG]...\n\nCommands:");
        for (const struct plugin_command *each = plugin_commands; each->name; each++)
            printf("  %-10s %s\n", each->name, each->summary);
    }
    print_flags(command);
    print_examples(command ? command->examples : "apply shop -f deploy/\ntree shop\napply --help");
    if (command && strchr(command->flags, 't'))
        puts("\nExits with 0 at Ready, 1 at a refusal, failure or rollback, 2 when approval "
             "is\nawaited, and 3 at the timeout.");
    if (command && command->run == run_diff)
        puts("\nExits with 0 for no differences, 1 for some, and 2 for an error.");
}
