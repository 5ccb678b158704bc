#include "evenkeel/apply/outcome.h"

#include "evenkeel/base/text.h"

#include <stdlib.h>

#define WARNING_LIMIT 16
#define WARNING_LENGTH_LIMIT 600

void outcome_warn(struct outcome *outcome, const char *text)
{
    OWNED(free) char *line = text_one_line(text, WARNING_LENGTH_LIMIT);

    LIST_FOREACH (char, known, &outcome->warnings)
        if (text_equal(known, line))
            return;
    if (outcome->warnings.count < WARNING_LIMIT)
        list_add(&outcome->warnings, TAKE(line));
}

void outcome_done(struct outcome *outcome)
{
    error_free(outcome->error);
    shared_release(outcome->seen);
    cJSON_Delete(outcome->answer);
    free(outcome->trouble);
    list_free_all(&outcome->warnings);
    *outcome = (struct outcome){0};
}
