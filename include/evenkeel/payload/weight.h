/* A quick look at large manifests, in constant memory. It refuses in a fraction of a second what
 * would take seconds, and hundreds of megabytes, to read up to a limit. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/base/error.h"

/* Adds to `weight` the bytes that are neither white space nor comment, and fails as soon as that
 * passes the payload's limit. */
MUST_USE struct error *manifest_weigh(const struct buffer *bytes, size_t *weight);
