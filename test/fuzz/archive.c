/* A tar or a tar.gz, unpacked in the current folder, which has to be an empty one. */
#include "fuzz.h"

#include "evenkeel/base/file.h"
#include "evenkeel/base/text.h"
#include "evenkeel/render/tree.h"

#include <stdio.h>
#include <string.h>

#define BLOCK 512
#define CHECKSUM_AT 148
#define CHECKSUM_SIZE 8

/* No mutation of a header would get past its checksum. */
static void mend_checksums(struct buffer *tar)
{
    for (size_t at = 0; at + BLOCK <= tar->length; at += BLOCK) {
        char *header = tar->data + at;
        unsigned sum = 0;

        if (!memmem(header, BLOCK, "ustar", strlen("ustar")))
            continue;
        memset(header + CHECKSUM_AT, ' ', CHECKSUM_SIZE);
        for (size_t i = 0; i < BLOCK; i++)
            sum += (unsigned char)header[i];
        snprintf(header + CHECKSUM_AT, CHECKSUM_SIZE, "%06o", sum);
    }
}

void fuzz(const struct buffer *input)
{
    OWNED(tree_done) struct tree tree = {0};
    OWNED(buffer_done) struct buffer tar = {0};
    OWNED(list_free_all) struct list around = {0};
    OWNED(free) char *place = NULL;

    buffer_add(&tar, input->data, input->length);
    mend_checksums(&tar);
    if (succeeds(tree_add(&tree, "input", &tar)) && succeeds(tree_finish(&tree)) &&
        succeeds(tree_locate(NULL, &place)))
        require(text_starts_with(place, TREE), "the source is in the tree");
    file_remove_tree(TREE);
    tree_list(".", &around);
    require(around.count == 0, "nothing is written beside the tree");
}
