#include "evenkeel/base/command.h"

#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/version.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static struct error *take_option(const struct command *command, int option, const char *word)
{
    switch (option) {
    case 'l':
        return log_set_level(optarg) ? NULL
                                     : error_new("--log-level takes debug, info, warn or error");
    case 'f':
        return log_set_format(optarg) ? NULL : error_new("--log-format takes text or json");
    case ':':
        return error_new("%s needs a value", word);
    case '?':
        return error_new("unknown option %s", word);
    default:
        return command->take(command->context, option, optarg);
    }
}

static struct error *parse(const struct command *command, int argc, char **argv)
{
    TRY(timings_load());
    for (;;) {
        const char *word = argv[optind];

        if (text_is_one_of(word, CHOICES("--help", "-h"))) {
            printf("%s  --version\n  --help\n", command->usage);
            exit(EXIT_SUCCESS);
        }
        if (text_equal(word, "--version")) {
            printf("%s " EVENKEEL_VERSION "\n", command->name);
            exit(EXIT_SUCCESS);
        }

        int option = getopt_long(argc, argv, "+:", command->options, NULL);
        if (option == -1)
            return optind < argc ? error_new("unexpected argument %s", argv[optind]) : NULL;
        TRY(take_option(command, option, word));
    }
}

void command_parse(const struct command *command, int argc, char **argv)
{
    struct error *error = parse(command, argc, argv);

    if (!error)
        return;

    char *line = text_one_line(error->message, KIB);
    fprintf(stderr, "%s: %s; see %s --help\n", command->name, line, command->name);
    free(line);
    error_free(error);
    exit(EXIT_USAGE);
}
