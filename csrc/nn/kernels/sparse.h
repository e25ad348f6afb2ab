// Products that skip the zeros of `a`. ReLU zeroes most activations, and their gradients with
// them, and many observations are mostly zeros. The remaining terms are added in the order that
// `multiply` adds them, so the two give equal results.
#pragma once

#include "nn/kernels/matrix.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

// A mask has a bit for each of SPAN terms of a sum. A block of b, SPAN rows by PANEL vectors, stays
// in the first-level cache while SPAN rows of c use it.
enum { SPAN = 64, PANEL = 8, MOST_SPANS = 32 };

typedef float loose_vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));

// Bit i is set where x[i] is not zero, for one vector.
ENV_FN uint64_t nonzero_lanes(const float *x) {
    const vec values = *(const loose_vec *)x;
#if defined(__AVX512F__)
    return _mm512_cmp_ps_mask(values, (vec){0}, _CMP_NEQ_UQ);
#elif defined(__AVX2__)
    return _mm256_movemask_ps((vec)(values != 0.0f));
#elif defined(__x86_64__)
    return _mm_movemask_ps((vec)(values != 0.0f));
#else
    const ivec bits = (values != 0.0f) & (ivec){1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

// The same for `count` values, at most SPAN. It reads a whole last vector.
ENV_FN uint64_t nonzeros(const float *x, size_t count) {
    uint64_t mask = 0;
    if (count == SPAN) {
        UNROLLED for (int i = 0; i < SPAN; i += LANES) mask |= nonzero_lanes(x + i) << i;
        return mask;
    }
    for (size_t i = 0; i < count; i += LANES) mask |= nonzero_lanes(x + i) << i;
    return mask & ((1ull << count) - 1);
}

// Bit k of masks[i] is set where a[row + i][first + k] is not zero.
ENV_FN void find_nonzeros(const Product *p, size_t row, size_t rows, size_t first, size_t terms,
                          uint64_t *masks) {
    const float *a = p->a + row * p->row_stride + first * p->depth_stride;
    if (p->depth_stride == 1) {
        for (size_t i = 0; i < rows; i++) masks[i] = nonzeros(a + i * p->row_stride, terms);
        return;
    }
    for (size_t i = 0; i < rows; i += LANES) { // `a` is transposed, so a lane is a row
        uvec halves[2] = {{0}, {0}};
        UNROLLED for (size_t half = 0; half < 2; half++) {
            for (size_t k = terms < 32 * half + 32 ? terms : 32 * half + 32; k > 32 * half; k--) {
                const vec values = *(const loose_vec *)(a + (k - 1) * p->depth_stride + i);
                halves[half] = halves[half] + halves[half] - (uvec)(values != 0.0f);
            }
        }
        for (int lane = 0; lane < LANES; lane++)
            masks[i + lane] = halves[0][lane] | (uint64_t)halves[1][lane] << 32;
    }
}

// Adds terms `first` and on, by `masks`, to some rows of c in `vectors` columns. Sums that need
// more terms wait in `partial`, because c may hold what the ending needs.
ENV_FN void add_terms(const Product p, Ending ending, size_t row, size_t rows, size_t first,
                      size_t column, int vectors, const uint64_t *masks, vec *partial) {
    const float *a = p.a + row * p.row_stride + first * p.depth_stride;
    const float *b = p.b + first * p.pitch + column, *bias = p.b + p.depth * p.pitch + column;
    float *c = p.c + row * p.pitch + column;
    const bool is_last = first + SPAN >= p.depth;
    for (size_t i = 0; i < rows; i++, a += p.row_stride, c += p.pitch, partial += vectors) {
        vec sums[PANEL];
        if (first > 0) {
            UNROLLED for (int j = 0; j < vectors; j++) sums[j] = partial[j];
        } else {
            UNROLLED for (int j = 0; j < vectors; j++) {
                sums[j] = begun(ending, bias + j * LANES);
            }
        }
        for (uint64_t mask = masks[i]; mask; mask &= mask - 1) {
            const size_t k = (unsigned)__builtin_ctzll(mask);
            const float factor = a[k * p.depth_stride], *terms = b + k * p.pitch;
            UNROLLED for (int j = 0; j < vectors; j++) sums[j] += factor * AT(terms + j * LANES);
        }
        if (is_last) {
            UNROLLED for (int j = 0; j < vectors; j++) finish(ending, sums[j], c + j * LANES);
        } else {
            UNROLLED for (int j = 0; j < vectors; j++) partial[j] = sums[j];
        }
    }
}

ENV_FN void multiply_sparse_as(const Product p, Ending ending) {
    uint64_t masks[MOST_SPANS][SPAN];
    vec partial[SPAN * PANEL];
    for (size_t row = 0; row < p.rows; row += SPAN) {
        const size_t rows = p.rows - row < SPAN ? p.rows - row : SPAN;
        for (size_t first = 0; first < p.depth; first += SPAN) {
            const size_t terms = p.depth - first < SPAN ? p.depth - first : SPAN;
            find_nonzeros(&p, row, rows, first, terms, masks[first / SPAN]);
        }
        size_t column = 0;
        UNROLLED for (int shift = 0; shift < 4; shift++) {
            const int vectors = PANEL >> shift;
            if (vectors * LANES < 16) break;
            for (; column + vectors * LANES <= p.width; column += vectors * LANES)
                for (size_t first = 0; first < p.depth; first += SPAN)
                    add_terms(p, ending, row, rows, first, column, vectors, masks[first / SPAN],
                              partial);
        }
    }
}

static __attribute__((noinline)) void multiply_sparse(const Product p, Ending ending) {
    if (ending == ADD_BIAS) multiply_sparse_as(p, ADD_BIAS);
    if (ending == ADD_BIAS_RELU) multiply_sparse_as(p, ADD_BIAS_RELU);
    if (ending == ACCUMULATE) multiply_sparse_as(p, ACCUMULATE);
    if (ending == THROUGH_RELU) multiply_sparse_as(p, THROUGH_RELU);
}

// Whether skipping zeros pays, judged by three lines of `a`. A narrow product has too few sums to
// hide their latency. The shares are where the two kernels tie on AVX2. On AVX-512, whose blocks
// of b take twice the cache, they tie at three quarters of those.
static bool is_sparse(const Product *p) {
    const bool by_rows = p->depth_stride == 1;
    const size_t lines = by_rows ? p->rows : p->depth, length = by_rows ? p->depth : p->rows;
    const size_t stride = by_rows ? p->row_stride : p->depth_stride;
    if (length < 32 || p->depth > SPAN * MOST_SPANS) return false;
    const size_t terms = length < SPAN ? length : SPAN, vectors = p->width / LANES;
    size_t found = 0;
    for (size_t i = 0; i < 3; i++) {
        const float *line = p->a + lines * i / 3 * stride;
        found += __builtin_popcountll(nonzeros(line + (length - terms) * i / 2, terms));
    }
    const size_t percent = vectors >= PANEL ? 66 : vectors >= PANEL / 2 ? 40 : 20;
    return found * 400 < 3 * terms * percent * (LANES == 16 ? 3 : 4);
}

// `multiply`, for an `a` that may have many zeros. A vector past its end must be readable.
static inline void multiply_any(const Product p, Ending ending) {
    if (ending != REPLACE && ending != THROUGH_TANH && is_sparse(&p))
        multiply_sparse(p, ending);
    else
        multiply(p, ending);
}
