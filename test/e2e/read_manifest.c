/* Prints the objects of a manifest as the operator reads them, one line of JSON each, so that the
 * tests can compare that with what kubectl reads. */
#include "evenkeel/base/file.h"
#include "evenkeel/payload/manifest.h"

#include <stdio.h>

static struct error *print_object(void *context, cJSON *object, size_t line)
{
    OWNED(free) char *text = json_print(object);

    (void)context;
    (void)line;
    puts(text);
    return NULL;
}

static struct error *print_file(const char *path)
{
    OWNED(buffer_done) struct buffer bytes = {0};
    size_t budget = MANIFEST_BUDGET;

    TRY(file_read(path, &bytes));
    return manifest_read(buffer_text(&bytes), bytes.length, &budget, print_object, NULL);
}

int main(int argc, char **argv)
{
    json_init();
    for (int i = 1; i < argc; i++) {
        OWNED(error_free) struct error *error = print_file(argv[i]);

        if (error) {
            fprintf(stderr, "%s\n", error->message);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
