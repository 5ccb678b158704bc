/* Stands in for libFuzzer: runs a target on each file that is named. */
#include "fuzz.h"

#include "evenkeel/base/file.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        OWNED(buffer_done) struct buffer input = {0};

        require(succeeds(file_read(argv[i], &input)), "the file can be read");
        LLVMFuzzerTestOneInput((const uint8_t *)buffer_text(&input), input.length);
        puts(argv[i]);
    }
    return EXIT_SUCCESS;
}
