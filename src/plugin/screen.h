/* Standard output. Whatever goes through here is made one line with no control characters, so text
 * from a cluster cannot steer the terminal. */
#pragma once

#include "evenkeel/base/memory.h"

enum colour {
    PLAIN,
    FAINT,
    GREEN,
    YELLOW,
    RED,
    CYAN,
};

bool screen_is_terminal(void);

/* With no line feed after it. */
PRINTF_LIKE(2, 3) void screen_print(enum colour colour, const char *format, ...);
PRINTF_LIKE(2, 3) void screen_line(enum colour colour, const char *format, ...);

/* On standard error. */
PRINTF_LIKE(1, 2) void screen_complain(const char *format, ...);

/* By a condition's or an action's status and reason. */
enum colour screen_colour_of(const char *status, const char *reason);

/* On a terminal: lines that are drawn again in place, and cut to its width. */
void screen_begin_frame(void);
PRINTF_LIKE(2, 3) void screen_frame_line(enum colour colour, const char *format, ...);
void screen_keep_frame(void);
