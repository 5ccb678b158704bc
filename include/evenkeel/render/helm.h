/* Rendering by the real helm. `settings` is the task's `helm`. */
#pragma once

#include "evenkeel/render/objects.h"

bool helm_applies_to(const char *folder);

/* Adds the labels of the test, delete and rollback hooks to `left_out`, which may be NULL. */
MUST_USE struct error *helm_render(const char *folder, const cJSON *settings,
                                   struct objects *objects, cJSON *left_out);

/* Where an object of the chart goes among the others; see payload/revision.h. */
int helm_phase_of(const cJSON *object, const cJSON *settings);
