/* Values that a chart makes up anew at each render, such as passwords and certificates. */
#pragma once

#include "evenkeel/base/json.h"

/* Adds to `pointers`, an array, the places at which two renders of an object differ. The
 * annotations of a Pod template are passed over: they are there to restart Pods. */
void generated_find(const cJSON *first, const cJSON *second, cJSON *pointers);

/* Sets the value at `pointer` to what `earlier` has there, and says whether it has one. */
bool generated_keep(cJSON *object, const cJSON *earlier, const char *pointer);
