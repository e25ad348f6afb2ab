// The CUDA kernels as plain functions, and a loop that stands in for a launch.
#define __global__ __attribute__((visibility("default")))

static struct {
    unsigned x;
} blockIdx, blockDim, threadIdx;

static void atomicMax(unsigned long long *target, unsigned long long value) {
    if (value > *target) *target = value;
}

#include "driver/cuda.h"

// Integers and pointers are passed alike, and a kernel ignores the arguments that it lacks.
#define SIX int64_t, int64_t, int64_t, int64_t, int64_t, int64_t
#define SIX_FROM(i) a[i], a[i + 1], a[i + 2], a[i + 3], a[i + 4], a[i + 5]

// Threads run last to first, so that a kernel that relies on their order shows it.
__global__ void pf_launch(void (*kernel)(SIX, SIX, SIX, SIX), int blocks, int threads, const int64_t *a) {
    blockDim.x = threads;
    for (blockIdx.x = blocks; blockIdx.x-- > 0;)
        for (threadIdx.x = threads; threadIdx.x-- > 0;)
            kernel(SIX_FROM(0), SIX_FROM(6), SIX_FROM(12), SIX_FROM(18));
}
