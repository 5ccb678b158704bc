/* The labels and annotations by which evenkeel and its users talk about an object. */
#pragma once

#include "evenkeel/base/json.h"

#define LABEL_STACK "evenkeel.dev/stack"
#define ANNOTATION_OWNER "evenkeel.dev/owner"
#define ANNOTATION_HOLD "evenkeel.dev/hold"
#define ANNOTATION_PRUNE "evenkeel.dev/prune"
#define ANNOTATION_REPLACE "evenkeel.dev/replace"
#define ANNOTATION_RUN "evenkeel.dev/run"

const char *object_label(const cJSON *object, const char *name);
const char *object_annotation(const cJSON *object, const char *name);

/* `owner` is the Stack's "NAMESPACE/NAME". */
void marks_set(cJSON *object, const char *owner);
void marks_remove(cJSON *object);

/* Whether it has the form NAMESPACE/NAME. */
bool marks_is_owner_name(const char *text);
