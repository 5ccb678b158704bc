#include "evenkeel/base/memory.h"

#include <stdatomic.h>
#include <stdio.h>

union shared_header {
    atomic_uint references;
    max_align_t alignment;
};

void *must_allocate(void *allocated)
{
    if (!allocated) {
        fputs("evenkeel: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *xmalloc(size_t size)
{
    return must_allocate(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
    return must_allocate(calloc(MAX(count, 1), size));
}

void *xrealloc(void *memory, size_t size)
{
    return must_allocate(realloc(memory, MAX(size, 1)));
}

void *shared_new(size_t size)
{
    union shared_header *header = xcalloc(1, sizeof *header + size);

    atomic_init(&header->references, 1);
    return header + 1;
}

void *shared_retain(void *block)
{
    if (block)
        atomic_fetch_add(&((union shared_header *)block - 1)->references, 1);
    return block;
}

void shared_release(void *block)
{
    if (!block)
        return;

    union shared_header *header = (union shared_header *)block - 1;
    if (atomic_fetch_sub(&header->references, 1) == 1)
        free(header);
}
