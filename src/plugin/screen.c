#include "screen.h"

#include "evenkeel/api/reason.h"
#include "evenkeel/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LINE_LIMIT MIB

static unsigned lines_in_frame;

bool screen_is_terminal(void)
{
    return isatty(STDOUT_FILENO) && !text_equal(getenv("TERM"), "dumb");
}

static void put(enum colour colour, const char *text, size_t limit)
{
    static const char *const codes[] = {
        [FAINT] = "2", [GREEN] = "32", [YELLOW] = "33", [RED] = "31", [CYAN] = "36"};
    OWNED(free) char *safe = text_one_line(text, limit);

    if (colour != PLAIN && screen_is_terminal() && text_is_empty(getenv("NO_COLOR")))
        printf("\033[%sm%s\033[0m", codes[colour], safe);
    else
        fputs(safe, stdout);
}

PRINTF_LIKE(3, 0)
static void put_formatted(enum colour colour, size_t limit, const char *format, va_list arguments)
{
    OWNED(free) char *text = text_vformat(format, arguments);

    put(colour, text, limit);
}

void screen_print(enum colour colour, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    put_formatted(colour, LINE_LIMIT, format, arguments);
    va_end(arguments);
}

void screen_line(enum colour colour, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    put_formatted(colour, LINE_LIMIT, format, arguments);
    va_end(arguments);
    putchar('\n');
}

void screen_complain(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    OWNED(free) char *text = text_vformat(format, arguments);
    va_end(arguments);

    OWNED(free) char *safe = text_one_line(text, LINE_LIMIT);
    fflush(stdout);
    fprintf(stderr, "%s\n", safe);
}

enum colour screen_colour_of(const char *status, const char *reason)
{
    if (text_equal(status, "True"))
        return GREEN;
    if (reason_is(reason_from_name(reason), TRAIT_QUEUED))
        return FAINT;
    return reason_is(reason_from_name(reason), TRAIT_FAILURE) ? RED : YELLOW;
}

void screen_begin_frame(void)
{
    if (lines_in_frame > 0)
        printf("\033[%uA\033[J", lines_in_frame);
    lines_in_frame = 0;
}

/* A line that wrapped, or a frame taller than the window, could not be drawn over. Bytes are
 * counted for columns, which errs on the short side. */
void screen_frame_line(enum colour colour, const char *format, ...)
{
    struct winsize window = {0};
    va_list arguments;

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    if (window.ws_row > 0 && lines_in_frame + 1 >= window.ws_row)
        return;
    va_start(arguments, format);
    put_formatted(colour, window.ws_col > 10 ? window.ws_col - 1U : 79, format, arguments);
    va_end(arguments);
    putchar('\n');
    lines_in_frame++;
}

void screen_keep_frame(void)
{
    lines_in_frame = 0;
}
