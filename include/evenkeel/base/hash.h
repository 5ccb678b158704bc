/* SHA-256, in the two shapes that the program uses. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* "sha256:" and 64 hexadecimal digits. Zeroed, it is the empty string and names nothing. */
struct digest {
    char text[72];
};

struct digest digest_of(const void *bytes, size_t length);

/* Takes NULL, and anything too long to be a digest, as empty. */
struct digest digest_from_text(const char *text);

/* The hexadecimal digits alone. */
const char *digest_hex(const struct digest *digest);

/* The first 64 bits, and never 0: enough to tell one version of an object from another. */
uint64_t hash_of(const void *bytes, size_t length);
uint64_t hash_of_text(const char *text);
