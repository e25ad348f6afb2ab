// The maths and random headers, over arrays, for ctypes.
#include "env.h"

#define MAP(name)                                                  \
    void map_##name(const float *in, float *out, int count) {      \
        for (int i = 0; i < count; i++) out[i] = pf_##name(in[i]); \
    }
MAP(sin)
MAP(cos)
MAP(small_sin)
MAP(small_cos)
MAP(wrap_angle)
MAP(round)
MAP(sqrt)
MAP(abs)
MAP(floor)
MAP(exp)
MAP(log)
MAP(tanh)

#define MAP_PAIRS(name)                                                        \
    void map_##name(const float *a, const float *b, float *out, int count) {   \
        for (int i = 0; i < count; i++) out[i] = pf_##name(a[i], b[i]);        \
    }
MAP_PAIRS(pow)
MAP_PAIRS(atan2)
MAP_PAIRS(small_poisson)
MAP_PAIRS(large_poisson)

// No draw waits for the one before, so that the loop vectorises as a Lanes env's does.
#define DRAW(name, call)                                          \
    void draw_##name(float a, float b, float *out, int count) {   \
        const Rng first = pf_seeded_rng(0);                       \
        for (int i = 0; i < count; i++) {                         \
            Rng rng = {first.key0, first.key1, 2 * (uint32_t)i};  \
            out[i] = (float)call;                                 \
        }                                                         \
    }
DRAW(normal, pf_normal(&rng, a, b))
DRAW(exponential, pf_exponential(&rng, a))
DRAW(poisson, pf_poisson(&rng, a))

void draw_bits(uint64_t seed, uint32_t counter, uint32_t *out, int count) {
    Rng rng = pf_seeded_rng(seed);
    rng.counter = counter;
    for (int i = 0; i < count; i++) out[i] = pf_random(&rng);
}

void draw_uniform(float low, float high, float *out, int count) {
    Rng rng = pf_seeded_rng(0);
    for (int i = 0; i < count; i++) out[i] = pf_uniform(&rng, low, high);
}

void draw_below(int limit, int *out, int count) {
    Rng rng = pf_seeded_rng(0);
    for (int i = 0; i < count; i++) out[i] = pf_below(&rng, limit);
}
