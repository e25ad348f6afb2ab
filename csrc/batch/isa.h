// Run-time choice among the builds of one source. Flags are in src/puffer/ocean/compile.py.
#pragma once

enum { PF_BASELINE, PF_AVX2, PF_AVX512 }; // baseline is SSE2 on x86-64 and NEON on Arm

#define PF_JOIN_(a, b) a##_##b
#define PF_JOIN(a, b) PF_JOIN_(a, b)

// The name that `name` has in the build being compiled.
#define PF_THIS_ISA(name) PF_JOIN(name, PF_ISA)

#if defined(__x86_64__)
#define PF_EVERY_ISA(name) name##_baseline, name##_avx2, name##_avx512
#define PF_FOR_ISA(name, isa) \
    ((isa) == PF_AVX512 ? &name##_avx512 : (isa) == PF_AVX2 ? &name##_avx2 : &name##_baseline)
#else
#define PF_EVERY_ISA(name) name##_baseline
#define PF_FOR_ISA(name, isa) ((void)(isa), &name##_baseline)
#endif

static inline int pf_best_isa(void) {
#if defined(__x86_64__)
    if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
          __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")))
        return PF_BASELINE;
    if (!(__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")))
        return PF_AVX2;
    return PF_AVX512;
#else
    return PF_BASELINE;
#endif
}
