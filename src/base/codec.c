#include "evenkeel/base/codec.h"

#include <iconv.h>
#include <openssl/evp.h>
#include <stdint.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define INFLATE_STEP (64 * KIB)

DEFINE_OWNED(EVP_ENCODE_CTX, EVP_ENCODE_CTX_free)
DEFINE_OWNED_VALUE(inflateEnd)

char *base64_encode(const void *bytes, size_t length)
{
    unsigned char *text = xmalloc(4 * ((length + 2) / 3) + 1);

    EVP_EncodeBlock(text, bytes, (int)length);
    return (char *)text;
}

struct error *base64_decode(const char *text, struct buffer *out)
{
    OWNED(EVP_ENCODE_CTX_free) EVP_ENCODE_CTX *context = must_allocate(EVP_ENCODE_CTX_new());
    size_t length = strlen(text);
    unsigned char *bytes = (unsigned char *)buffer_reserve(out, length);
    int body = 0;
    int tail = 0;

    EVP_DecodeInit(context);
    /* OpenSSL takes a dash for the end of a PEM block, and would drop the rest in silence. */
    if (strchr(text, '-') ||
        EVP_DecodeUpdate(context, bytes, &body, (const unsigned char *)text, (int)length) < 0 ||
        EVP_DecodeFinal(context, bytes + body, &tail) < 0)
        return error_new("invalid base64");
    buffer_commit(out, (size_t)body + (size_t)tail);
    return NULL;
}

bool gzip_detect(const void *bytes, size_t length)
{
    return length >= 2 && memcmp(bytes, "\x1f\x8b", 2) == 0;
}

void gzip_compress(const void *bytes, size_t length, struct buffer *out)
{
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)length};

    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        must_allocate(NULL);
    stream.avail_out = (uInt)deflateBound(&stream, length);
    stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
    deflate(&stream, Z_FINISH);
    buffer_commit(out, stream.total_out);
    deflateEnd(&stream);
}

struct error *gzip_read(const void *bytes, size_t length, size_t limit, gzip_visitor visit,
                        void *context)
{
    OWNED(inflateEnd) z_stream stream = {.next_in = bytes, .avail_in = (uInt)length};
    OWNED(free) char *piece = xmalloc(INFLATE_STEP);

    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        must_allocate(NULL);
    for (size_t total = 0;;) {
        stream.next_out = (Bytef *)piece;
        stream.avail_out = INFLATE_STEP;

        int result = inflate(&stream, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END)
            return error_new("the gzip data is damaged or cut off");
        TRY(visit(context, piece, INFLATE_STEP - stream.avail_out));
        total += INFLATE_STEP - stream.avail_out;
        if (total > limit)
            return error_new("unpacks to more than the limit of %zu MiB", limit / MIB);
        if (result == Z_STREAM_END && stream.avail_in == 0)
            return NULL;
        if (result == Z_STREAM_END)
            inflateReset(&stream); /* `cat a.gz b.gz` is a gzip file too */
    }
}

static struct error *add_piece(void *out, const char *bytes, size_t length)
{
    buffer_add(out, bytes, length);
    return NULL;
}

struct error *gzip_decompress(const void *bytes, size_t length, size_t limit, struct buffer *out)
{
    return gzip_read(bytes, length, limit, add_piece, out);
}

size_t gzip_peek(const void *bytes, size_t length, void *out, size_t room)
{
    OWNED(inflateEnd)
    z_stream stream = {
        .next_in = bytes, .avail_in = (uInt)length, .next_out = out, .avail_out = (uInt)room};

    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        must_allocate(NULL);
    inflate(&stream, Z_NO_FLUSH);
    return stream.total_out;
}

struct error *utf16_decode(const void *bytes, size_t length, struct buffer *out)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    char *input = (char *)bytes; /* iconv() does not write to it */
    size_t room = 2 * length;
    size_t left = room;
    char *output = buffer_reserve(out, room);

    if ((intptr_t)converter == -1)
        return error_new("this system cannot convert UTF-16");

    size_t result = iconv(converter, &input, &length, &output, &left);
    iconv_close(converter);
    if (result == (size_t)-1)
        return error_new("invalid UTF-16");
    buffer_commit(out, room - left);
    return NULL;
}
