// The random bits of PCG64 and the Mersenne Twister. The distributions are NumPy's own, from its
// libnpyrandom. src/puffer/compiler/runtime/generators.py writes and reads these states.
#pragma once

#include "compiled/numbers.h"

// NumPy's bitgen_t. Its own header would bring in Python's.
typedef struct {
    void *state;
    uint64_t (*next_uint64)(void *);
    uint32_t (*next_uint32)(void *);
    double (*next_double)(void *);
    uint64_t (*next_raw)(void *);
} pc_source;

typedef struct {
    pc_head head;
    uint64_t state[2], increment[2]; // the low half first
    uint32_t has_spare, spare;
} pc_pcg;

enum { PC_WORDS = 624 };

typedef struct {
    pc_head head;
    uint32_t place, has_spare;
    double spare; // a normal deviate
    uint32_t words[PC_WORDS];
} pc_twister;

typedef struct {
    pc_thread *t;
    void *generator;
} pc_draw;

PC_INLINE unsigned __int128 pc_wide(const uint64_t *halves) {
    return (unsigned __int128)halves[1] << 64 | halves[0];
}

PC_INLINE void pc_pcg_advance(pc_pcg *g) {
    const uint64_t multiplier[] = {4865540595714422341u, 2549297995355413924u};
    const unsigned __int128 next = pc_wide(g->state) * pc_wide(multiplier) + pc_wide(g->increment);
    g->state[0] = (uint64_t)next, g->state[1] = next >> 64;
}

// Logs 16 bytes at `state` and 8 at `more`, unless the last draw was from the same generator.
PC_INLINE void pc_will_draw(pc_thread *t, void *g, void *state, void *more) {
    if (t->logged_generator == g) return;
    pc_will_write(t, g, state, 16);
    if (more) pc_will_write(t, g, more, 8);
    t->logged_generator = g;
}

PC_INLINE uint64_t pc_pcg_64(pc_thread *t, pc_pcg *g) {
    pc_will_draw(t, g, g->state, &g->has_spare);
    pc_pcg_advance(g);
    const uint64_t folded = g->state[0] ^ g->state[1], turn = g->state[1] >> 58;
    return folded >> turn | folded << (-turn & 63);
}

PC_INLINE uint32_t pc_pcg_32(pc_thread *t, pc_pcg *g) {
    pc_will_draw(t, g, g->state, &g->has_spare);
    if (!(g->has_spare ^= 1)) return g->spare;
    const uint64_t bits = pc_pcg_64(t, g);
    g->spare = bits >> 32;
    return (uint32_t)bits;
}

PC_INLINE double pc_pcg_double(pc_thread *t, pc_pcg *g) {
    return (pc_pcg_64(t, g) >> 11) * 0x1p-53;
}

PC_OUTLINE void pc_twist(pc_thread *t, pc_twister *g) {
    pc_will_write(t, g, g->words, sizeof g->words);
    for (int i = 0; i < PC_WORDS; i++) {
        const int next = i + 1 < PC_WORDS ? i + 1 : 0, far = i + 397 - (i < 227 ? 0 : PC_WORDS);
        const uint32_t mixed = (g->words[i] & 0x80000000) | (g->words[next] & 0x7fffffff);
        g->words[i] = g->words[far] ^ mixed >> 1 ^ (-(mixed & 1) & 0x9908b0df);
    }
    g->place = 0;
}

PC_INLINE uint32_t pc_twister_32(pc_thread *t, pc_twister *g) {
    pc_will_draw(t, g, &g->place, g->words + (g->place < PC_WORDS - 1 ? g->place : 0)); // as a hint
    if (PC_UNLIKELY(g->place >= PC_WORDS)) pc_twist(t, g);
    uint32_t bits = g->words[g->place++];
    bits ^= bits >> 11;
    bits ^= bits << 7 & 0x9d2c5680;
    bits ^= bits << 15 & 0xefc60000;
    return bits ^ bits >> 18;
}

PC_INLINE uint64_t pc_twister_64(pc_thread *t, pc_twister *g) {
    const uint64_t high = pc_twister_32(t, g);
    return high << 32 | pc_twister_32(t, g);
}

PC_INLINE double pc_twister_double(pc_thread *t, pc_twister *g) {
    const uint64_t high = pc_twister_32(t, g) >> 5;
    return (high << 26 | pc_twister_32(t, g) >> 6) * 0x1p-53;
}

PC_INLINE void pc_twister_keep(pc_thread *t, pc_twister *g, bool has_spare, double spare) {
    pc_will_write(t, g, &g->has_spare, 12);
    g->has_spare = has_spare, g->spare = spare;
}

// RandomState's normal deviates come in pairs, by the polar method.
PC_OUTLINE double pc_twister_normal(pc_thread *t, pc_twister *g) {
    if (g->has_spare) {
        const double spare = g->spare;
        pc_twister_keep(t, g, false, 0);
        return spare;
    }
    for (;;) {
        const double x = 2 * pc_twister_double(t, g) - 1, y = 2 * pc_twister_double(t, g) - 1;
        const double square = x * x + y * y;
        if (square >= 1 || square == 0) continue;
        const double scale = __builtin_sqrt(-2 * log(square) / square);
        pc_twister_keep(t, g, true, scale * x);
        return scale * y;
    }
}

#define PC_CALLBACK(result, name)                                        \
    PC_OUTLINE result name##_for(void *draw) {                           \
        return name(((pc_draw *)draw)->t, ((pc_draw *)draw)->generator); \
    }
PC_CALLBACK(uint64_t, pc_pcg_64)
PC_CALLBACK(uint32_t, pc_pcg_32)
PC_CALLBACK(double, pc_pcg_double)
PC_CALLBACK(uint64_t, pc_twister_64)
PC_CALLBACK(uint32_t, pc_twister_32)
PC_CALLBACK(double, pc_twister_double)

#define PC_SOURCE(kind, g) \
    (&(pc_source){&(pc_draw){t, g}, kind##_64_for, kind##_32_for, kind##_double_for, NULL})

double random_standard_normal(pc_source *), random_standard_exponential(pc_source *);
double random_gamma(pc_source *, double, double), random_beta(pc_source *, double, double);
double random_lognormal(pc_source *, double, double), random_laplace(pc_source *, double, double);
double random_triangular(pc_source *, double, double, double);
double random_standard_t(pc_source *, double);
float random_standard_uniform_f(pc_source *), random_standard_normal_f(pc_source *);
int64_t random_poisson(pc_source *, double), random_geometric(pc_source *, double);
int64_t random_binomial(pc_source *, double, int64_t, void *cache);
void random_bounded_uint64_fill(pc_source *, uint64_t, uint64_t, intptr_t, bool, void *);
void random_bounded_uint32_fill(pc_source *, uint32_t, uint32_t, intptr_t, bool, void *);
void random_bounded_uint16_fill(pc_source *, uint16_t, uint16_t, intptr_t, bool, void *);
void random_bounded_uint8_fill(pc_source *, uint8_t, uint8_t, intptr_t, bool, void *);

PC_INLINE int64_t pc_bounded(pc_source *source, int64_t low, uint64_t span, bool is_masked) {
    int64_t drawn;
    random_bounded_uint64_fill(source, low, span, 1, is_masked, &drawn);
    return drawn;
}

// As NumPy's own, for ranges of up to 32 bits: by masking, and by Lemire's method.
#define PC_SMALL_RANGES(kind)                                                \
    PC_OUTLINE int64_t kind##_masked(pc_thread *t, void *g, uint32_t most) { \
        if (!most) return 0;                                                 \
        uint32_t drawn;                                                      \
        do drawn = kind##_32(t, g) & UINT32_MAX >> __builtin_clz(most);      \
        while (drawn > most);                                                \
        return drawn;                                                        \
    }
PC_SMALL_RANGES(pc_pcg)
PC_SMALL_RANGES(pc_twister)

PC_OUTLINE int64_t pc_pcg_scaled(pc_thread *t, pc_pcg *g, uint32_t most) {
    if (!most) return 0;
    const uint32_t count = most + 1;
    uint64_t wide;
    do wide = (uint64_t)pc_pcg_32(t, g) * count;
    while ((uint32_t)wide < count && (uint32_t)wide < -count % count);
    return wide >> 32;
}

PC_INLINE int64_t pc_binomial(pc_source *source, int64_t trials, double chance) {
    uint64_t cache[32] = {0}; // a binomial_t, which only saves work
    return random_binomial(source, chance, trials, cache);
}

PC_INLINE uint32_t pc_stir(uint32_t word, uint32_t *factor, uint32_t growth) {
    word ^= *factor;
    word *= *factor *= growth;
    return word ^ word >> 16;
}

// What np.random.default_rng makes of a 128-bit seed, by way of SeedSequence.
PC_OUTLINE void *pc_new_pcg(pc_thread *t, uint64_t low, uint64_t high) {
    uint32_t pool[] = {low, low >> 32, high, high >> 32}, factor = 0x43b0d7e5;
    for (int i = 0; i < 4; i++) pool[i] = pc_stir(pool[i], &factor, 0x931e8875);
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) {
            if (i == j) continue;
            pool[j] = 0xca01f9dd * pool[j] - 0x4973f715 * pc_stir(pool[i], &factor, 0x931e8875);
            pool[j] ^= pool[j] >> 16;
        }
    uint64_t seed[4] = {0};
    factor = 0x8b51f9dd;
    for (int i = 0; i < 8; i++)
        seed[i / 2 ^ 1] |= (uint64_t)pc_stir(pool[i % 4], &factor, 0x58f38ded) << i % 2 * 32;
    pc_pcg *g = pc_allocate(t, sizeof(pc_pcg), PC_IS_RAW);
    const unsigned __int128 increment = pc_wide(seed + 2) << 1 | 1;
    const unsigned __int128 state = increment + pc_wide(seed);
    *g = (pc_pcg){g->head, {state, state >> 64}, {increment, increment >> 64}, 0, 0};
    pc_pcg_advance(g);
    return g;
}
