#include "evenkeel/apply/outcome.h"

#include <stdlib.h>

void outcome_done(struct outcome *outcome)
{
    error_free(outcome->error);
    shared_release(outcome->seen);
    cJSON_Delete(outcome->answer);
    free(outcome->trouble);
    list_free_all(&outcome->warnings);
    *outcome = (struct outcome){0};
}
