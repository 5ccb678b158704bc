/* From the words of a command line to a command that has run. */
#include "evenkeel/plugin/commands.h"

#include "evenkeel/api/spec.h"
#include "evenkeel/base/clock.h"
#include "evenkeel/base/text.h"
#include "evenkeel/controller/stackset/member.h"
#include "evenkeel/version.h"
#include "screen.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_TIMEOUT_MS (30 * MINUTE_MS)

static struct error *take_flag(struct invocation *invocation, const struct flag *flag,
                               const char *value)
{
    struct options *options = &invocation->session.options;
    const char **const texts[] = {&options->file,    &options->version,   &options->account,
                                  &options->output,  &options->to,        &options->namespace,
                                  &options->context, &options->kubeconfig};
    static const char text_codes[] = "fvaoTnck";
    const char *position = strchr(text_codes, flag->code);

    if (flag->code == 'f' && options->file)
        return error_new("-f can be given once: name a folder");
    if (flag->code == 'o' && !text_is_one_of(value, CHOICES("json", "dot")))
        return error_new("-o takes json or dot");
    if (flag->code == 't' && !duration_parse(value, &options->timeout_ms))
        return error_new("--timeout takes a duration such as 90s or 5m");
    if (position)
        *texts[position - text_codes] = value;
    options->no_wait |= flag->code == 'w';
    options->dry_run |= flag->code == 'd';
    invocation->wants_help |= flag->code == 'h';
    return NULL;
}

/* `value` gets what is attached to the word itself. Not getopt: its abbreviations would make every
 * new flag a break for someone's script. */
static const struct flag *flag_in(const char *word, const char **value)
{
    for (const struct flag *flag = plugin_flags; flag->name; flag++) {
        const char *rest = NULL;

        if (word[1] == '-' && strcspn(word + 2, "=") == strlen(flag->name) &&
            text_starts_with(word + 2, flag->name))
            rest = word + 2 + strlen(flag->name);
        else if (flag->has_short && word[1] == flag->code)
            rest = word + 2;
        if (rest) {
            *value = *rest ? rest + (*rest == '=') : NULL;
            return flag;
        }
    }
    return NULL;
}

static struct error *take_name(struct invocation *invocation, const char *word)
{
    struct session *session = &invocation->session;
    OWNED(free) char *kind = text_copy_n(word, strchr(word, '/') ? strcspn(word, "./") : 0);
    bool is_set = text_is_one_of(kind, CHOICES("stackset", "stacksets"));

    if (session->name)
        return error_new("unexpected argument %s", word);
    if (is_set && !invocation->command->takes_sets)
        return error_new("%s takes a Stack: name one of the StackSet's members",
                         invocation->command->name);
    session->resource = is_set ? &resource_stack_sets : &resource_stacks;
    session->name = strchr(word, '/') ? strchr(word, '/') + 1 : word;
    if ((!is_set && session->name != word && !text_is_one_of(kind, CHOICES("stack", "stacks"))) ||
        !isalnum((unsigned char)*session->name) ||
        session->name[strspn(session->name, "abcdefghijklmnopqrstuvwxyz0123456789-.")] ||
        strlen(session->name) > 63)
        return error_new(
            "%s is no name of a Stack: it has up to 63 lower-case letters, digits, - and .", word);
    return NULL;
}

static struct error *take_word(struct invocation *invocation, const char *word)
{
    if (invocation->command)
        return take_name(invocation, word);
    invocation->wants_help |= text_equal(word, "help");
    invocation->command = plugin_command_named(word);
    if (invocation->command || text_equal(word, "help"))
        return NULL;
    return plugin_suggest(word)
               ? error_new("unknown command %s: did you mean %s?", word, plugin_suggest(word))
               : error_new("unknown command %s", word);
}

struct error *invocation_parse(int count, char **words, struct invocation *invocation)
{
    invocation->session.options.timeout_ms = DEFAULT_TIMEOUT_MS;
    for (int i = 0; i < count; i++) {
        const char *value = NULL;
        const struct flag *flag = words[i][0] == '-' ? flag_in(words[i], &value) : NULL;

        if (words[i][0] != '-') {
            TRY(take_word(invocation, words[i]));
            continue;
        }
        if (!flag || !plugin_command_takes(invocation->command, flag))
            return error_new("unknown flag %s", words[i]);
        if (flag->value && !value && i + 1 < count)
            value = words[++i];
        if (flag->value ? text_is_empty(value) : value != NULL)
            return error_new("--%s %s", flag->name,
                             flag->value ? "needs a value" : "takes no value");
        TRY(take_flag(invocation, flag, value));
    }
    return NULL;
}

static struct error *check_complete(const struct invocation *invocation)
{
    if (!invocation->session.name)
        return error_new("%s needs the name of a Stack", invocation->command->name);
    if (invocation->command->run == run_apply && !invocation->session.options.file)
        return error_new("apply needs -f PATH");
    return NULL;
}

static int run(struct invocation *invocation)
{
    struct session *session = &invocation->session;
    OWNED(error_free) struct error *error = session_open(session);

    if (!error)
        error = invocation->command->run(session);
    session_done(session);
    if (!error)
        return session->exit_code;
    screen_complain("%s: %s", session->name, error->message);
    return invocation->command->run == run_diff ? EXIT_DIFF_FAILED : EXIT_FAILURE;
}

int plugin_main(int argc, char **argv)
{
    struct invocation invocation = {0};

    if (argc == 2 && text_equal(argv[1], "--version")) {
        puts("kubectl-evenkeel " EVENKEEL_VERSION);
        return EXIT_SUCCESS;
    }

    OWNED(error_free) struct error *error = invocation_parse(argc - 1, argv + 1, &invocation);
    if (!error && (invocation.wants_help || !invocation.command)) {
        plugin_print_help(invocation.command);
        return EXIT_SUCCESS;
    }
    if (!error)
        error = check_complete(&invocation);
    if (!error)
        return run(&invocation);
    screen_complain("%s (see kubectl evenkeel %s%s--help)", error->message,
                    invocation.command ? invocation.command->name : "",
                    invocation.command ? " " : "");
    return EXIT_WRONG_USE;
}
