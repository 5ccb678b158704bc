/* What the fuzz targets share. */
#pragma once

#include "evenkeel/base/buffer.h"
#include "evenkeel/payload/builder.h"

#include <stdint.h>

/* Each target defines this. `input` ends with a NUL that its length does not count. */
void fuzz(const struct buffer *input);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* An input that stands for several messages has a line of "%%" between them. Adds the one at
 * `offset` to `part` and moves on; false at the end. */
bool next_part(const struct buffer *input, size_t *offset, struct buffer *part);

/* Frees the error, and says whether there was none. */
bool succeeds(struct error *error);

void require(bool holds, const char *property);

/* For one action. */
struct builder *new_builder(void);

/* Every object of a revision that has been built can be read, also after storing it. */
void check_built(struct builder *builder);
