/* The finalizer that keeps a Stack or a StackSet until it has been cleaned up. */
#pragma once

#include "evenkeel/base/json.h"
#include "evenkeel/base/text.h"

#define FINALIZER "evenkeel.dev/cleanup"

static inline bool object_has_finalizer(const cJSON *object)
{
    const cJSON *finalizer = NULL;

    cJSON_ArrayForEach (finalizer, json_get(object, "metadata.finalizers"))
        if (text_equal(cJSON_GetStringValue(finalizer), FINALIZER))
            return true;
    return false;
}
