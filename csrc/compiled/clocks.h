// Python's clocks. src/puffer/compiler/runtime/clocks.py gives a twin the same staged times.
#pragma once

#include <time.h>

#include "compiled/thread.h"

enum pc_clock_kind { PC_STEADY, PC_WALL };

#ifdef __APPLE__
#define PC_STEADY_CLOCK CLOCK_UPTIME_RAW
#else
#define PC_STEADY_CLOCK CLOCK_MONOTONIC
#endif

PC_OUTLINE double pc_clock(pc_thread *t, enum pc_clock_kind kind) {
    if (t->staged_times) return t->staged_times[kind] += 1e-6;
    struct timespec now;
    clock_gettime(kind == PC_WALL ? CLOCK_REALTIME : PC_STEADY_CLOCK, &now);
    return (double)(now.tv_sec * 1000000000 + now.tv_nsec) / 1e9;
}
