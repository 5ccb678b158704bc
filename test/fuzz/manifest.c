/* A manifest, as a source holds it. */
#include "fuzz.h"

/* Small, so that the time goes into new inputs and not into expanding aliases. */
#define READING_LIMIT (256 * KIB)

void fuzz(const struct buffer *input)
{
    OWNED(builder_free) struct builder *builder = new_builder();

    builder_limit_reading(builder, READING_LIMIT);
    if (succeeds(builder_add_manifest(builder, 0, "input", input)))
        check_built(builder);
}
