// The little of the language that differs between a C compiler and NVRTC, which has no headers.
#pragma once

#ifdef __CUDACC_RTC__
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#define ENV_FN static __device__ __forceinline__
#define PF_UNROLLED _Pragma("unroll")
#define pf_copy memcpy
#define pf_fill memset
#else
#include <stdbool.h>
#include <stdint.h>
// A call that is not inlined stops the loop over lanes from vectorising.
#if defined(__clang__) && defined(__x86_64__)
// The usual convention packs a struct's floats in pairs, which clang cannot vectorise even inlined.
#define ENV_FN static inline __attribute__((always_inline, ms_abi))
#else
#define ENV_FN static inline __attribute__((always_inline))
#endif
// So does an inner loop, unless this stands before it.
#define PF_UNROLLED _Pragma("GCC unroll 256")
#define pf_copy __builtin_memcpy
#define pf_fill __builtin_memset
#endif
