/* Rendering by the real kustomize. */
#pragma once

#include "evenkeel/base/json.h"
#include "evenkeel/render/objects.h"

bool kustomize_applies_to(const char *folder);

/* Refuses a kustomization that reaches outside the source. */
MUST_USE struct error *kustomize_build(const char *folder, struct objects *objects);

/* Changes `objects` by an action's `kustomize`. With `strict`, a patch must match something. */
MUST_USE struct error *kustomize_overlay(const cJSON *settings, bool strict,
                                         struct objects *objects);
