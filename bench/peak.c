// The most float arithmetic that one core can do: multiply-adds that never leave the registers.

#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 24 };
#elif defined(__AVX2__)
enum { LANES = 8, CHAINS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, CHAINS = 24 };
#else
enum { LANES = 4, CHAINS = 12 };
#endif

typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));

// Volatile, so that the compiler can neither work the loop out nor drop it.
static volatile float scale = 0.5f, shift = 1.0f;
static volatile Vector sink;

// Returns how many operations it did. The chains are independent, to hide each one's latency.
long multiply_add(long repeats) {
    Vector chains[CHAINS], a = (Vector){0} + scale, b = (Vector){0} + shift;
    for (int i = 0; i < CHAINS; i++) chains[i] = sink + (float)i;
    for (long repeat = 0; repeat < repeats; repeat++) {
#pragma GCC unroll 24
        for (int i = 0; i < CHAINS; i++) chains[i] = chains[i] * a + b;
    }
    for (int i = 0; i < CHAINS; i++) sink = chains[i];
    return repeats * CHAINS * LANES * 2;
}
