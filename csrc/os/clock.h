#pragma once

#include <stdint.h>
#include <time.h>

// Nanoseconds, on a clock that never goes back and that every process shares.
static inline int64_t pf_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}
