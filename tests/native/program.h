// What the test programs share.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nn/arena.h"

// Calls an `init` whose last argument is an arena: once to count, and once with the memory.
#define INIT(init, ...)                                                           \
    do {                                                                          \
        pf_arena counter = {0};                                                   \
        init(__VA_ARGS__, &counter);                                              \
        const size_t size = (size_t)counter.used;                                 \
        pf_arena arena = {memset(aligned_alloc(PF_ALIGNMENT, size), 0, size), 0}; \
        init(__VA_ARGS__, &arena);                                                \
    } while (0)
