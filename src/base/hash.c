#include "evenkeel/base/hash.h"

#include "evenkeel/base/text.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#define PREFIX "sha256:"

struct digest digest_of(const void *bytes, size_t length)
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    struct digest digest = {PREFIX};

    SHA256(bytes, length, sum);
    for (size_t i = 0; i < sizeof sum; i++)
        snprintf(digest.text + strlen(PREFIX) + 2 * i, 3, "%02x", sum[i]);
    return digest;
}

struct digest digest_from_text(const char *text)
{
    struct digest digest = {{0}};

    if (text && strlen(text) < sizeof digest.text)
        memcpy(digest.text, text, strlen(text) + 1);
    return digest;
}

const char *digest_hex(const struct digest *digest)
{
    return digest->text + (text_starts_with(digest->text, PREFIX) ? strlen(PREFIX) : 0);
}

uint64_t hash_of(const void *bytes, size_t length)
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    uint64_t hash = 0;

    SHA256(bytes, length, sum);
    for (size_t i = 0; i < sizeof hash; i++)
        hash = hash << 8 | sum[i];
    return hash != 0 ? hash : 1;
}

uint64_t hash_of_text(const char *text)
{
    return hash_of(text, strlen(text));
}
