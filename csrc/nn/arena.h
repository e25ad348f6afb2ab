// Nothing in csrc/nn or csrc/rl allocates. Each `init` takes its arrays from an arena, and is
// called twice: with no memory, to count the bytes, and then with that many.
#pragma once

#include "nn/tile.h"

#ifdef __has_feature
#define PF_HAS_FEATURE(name) __has_feature(name)
#else
#define PF_HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || PF_HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define PF_RED_ZONE 128 // bytes after each array, so that ASan sees an overrun into the next
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define PF_RED_ZONE 0
#endif

enum { PF_ALIGNMENT = 128 }; // two cache lines, which many CPUs fetch together

typedef struct {
    char *memory; // zeroed, and aligned to PF_ALIGNMENT; null to count
    double used;  // bytes; a double, because an absurd request must not wrap around
} pf_arena;

// An aligned array with room to read a vector past its end, or null if the arena only counts.
static inline void *pf_take(pf_arena *arena, double count, size_t each) {
    const double start = arena->used, bytes = count * each + PF_VECTOR * sizeof(float);
    const double padded = bytes < 0x1p53 ? pf_round_up((size_t)bytes, PF_ALIGNMENT) : bytes;
    arena->used += padded + PF_RED_ZONE;
    if (!arena->memory) return NULL;
    ASAN_POISON_MEMORY_REGION(arena->memory + (size_t)(start + padded), PF_RED_ZONE);
    return arena->memory + (size_t)start;
}
