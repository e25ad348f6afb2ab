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
