/* The API server's messages, made fit to show: shorter, and with no value of a Secret. */
#pragma once

#include "evenkeel/base/error.h"
#include "evenkeel/payload/kinds.h"

/* Rewords the error in place. It may be NULL. */
void explain_error(struct error *error, const struct kind_rules *rules);

/* Returns `warning` itself, or a constant text that stands for it. */
const char *explain_warning(const char *warning, const struct kind_rules *rules);
