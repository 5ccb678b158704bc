/* Allocation and ownership.
 *
 * Running out of memory aborts. Every buffer that the network fills is capped, so it can only
 * mean that the process was given too little, and a restart loses nothing but caches. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#define NEVER_NULL __attribute__((returns_nonnull))
#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

/* Marks a local as the owner of what it points to: `destructor` runs when it leaves scope. */
#define OWNED(destructor) __attribute__((cleanup(destructor##_at_exit)))

/* Lets OWNED() take a destructor. Destructors accept NULL. */
#define DEFINE_OWNED(type, destructor)                                                             \
    static inline void destructor##_at_exit(void *variable)                                        \
    {                                                                                              \
        destructor(*(type **)variable);                                                            \
    }

/* The same for a struct that lives on the stack and has a `_done` function. */
#define DEFINE_OWNED_VALUE(destructor)                                                             \
    static inline void destructor##_at_exit(void *variable)                                        \
    {                                                                                              \
        destructor(variable);                                                                      \
    }

/* Moves ownership out of a variable, which becomes NULL. */
#define TAKE(variable)                                                                             \
    __extension__({                                                                                \
        __typeof__(variable) taken = (variable);                                                   \
        (variable) = NULL;                                                                         \
        taken;                                                                                     \
    })

DEFINE_OWNED(void, free)

void *must_allocate(void *allocated);
void *xmalloc(size_t size);
void *xcalloc(size_t count, size_t size);
void *xrealloc(void *memory, size_t size);

/* A zeroed block with a reference count, for values that threads share and never change. */
void *shared_new(size_t size);
void *shared_retain(void *block);
void shared_release(void *block);
DEFINE_OWNED(void, shared_release)
