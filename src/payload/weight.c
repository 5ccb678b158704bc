#include "evenkeel/payload/weight.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/payload/manifest.h"

#include <string.h>

#define BLOCK 128

struct scale {
    size_t *weight;
    bool in_comment;
};

static size_t count_visible(const char *at, const char *end)
{
    size_t count = 0;

    /* Compilers use vector instructions for a loop of a fixed length. */
    for (; end - at >= BLOCK; at += BLOCK) {
        unsigned char in_block = 0;

        for (size_t i = 0; i < BLOCK; i++)
            in_block = (unsigned char)(in_block + ((unsigned char)at[i] > ' '));
        count += in_block;
    }
    for (; at < end; at++)
        count += (unsigned char)*at > ' ';
    return count;
}

/* A "#" inside a string passes for a comment. To weigh too little does no harm. */
static struct error *weigh_piece(void *context, const char *at, size_t length)
{
    struct scale *scale = context;

    for (const char *end = at + length; at < end;) {
        const char *turn = memchr(at, scale->in_comment ? '\n' : '#', (size_t)(end - at));
        const char *stop = turn ? turn : end;

        if (!scale->in_comment)
            *scale->weight += count_visible(at, stop);
        if (turn)
            scale->in_comment = !scale->in_comment;
        at = stop;
    }
    return *scale->weight > PAYLOAD_BYTE_LIMIT ? payload_too_large() : NULL;
}

struct error *manifest_weigh(const struct buffer *bytes, size_t *weight)
{
    struct scale scale = {.weight = weight};

    if (gzip_detect(bytes->data, bytes->length))
        return gzip_read(bytes->data, bytes->length, UNPACKED_BYTE_LIMIT, weigh_piece, &scale);
    return weigh_piece(&scale, bytes->data, bytes->length);
}
