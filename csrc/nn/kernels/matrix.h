// Matrix kernels in GCC vector types. Every matrix with `width` columns is row-major and aligned,
// with its rows `pitch` apart. Both are multiples of 16.
#pragma once

#include <stddef.h>

#include "nn/kernels/vector.h"

// What a product does with its result, `c`.
typedef enum {
    ADD_BIAS,      // c = a b + the row after b's last
    ADD_BIAS_RELU, // and then max(c, 0)
    ACCUMULATE,    // c += a b, with the product summed first: it is the same whatever c holds
    REPLACE,       // c = a b
    THROUGH_RELU,  // c held a ReLU's output; now it holds a b times the ReLU's derivative
    THROUGH_TANH,  // likewise
} Ending;

// c[rows][width] from a[rows][depth] and b[depth][width]. `a` is read one value at a time, through
// strides, so that it can be any matrix or its transpose.
typedef struct {
    const float *a;
    size_t row_stride, depth_stride;
    const float *b;
    float *c;
    size_t rows, depth, width, pitch;
} Product;

// What a sum for `c` starts from, and what becomes of it.
ENV_FN vec begun(Ending ending, const float *bias) {
    return ending <= ADD_BIAS_RELU ? AT(bias) : (vec){0};
}

ENV_FN void finish(Ending ending, vec sum, float *c) {
    if (ending == ACCUMULATE) sum += AT(c);
    if (ending == ADD_BIAS_RELU) sum = (vec)((ivec)sum & (sum > 0.0f));
    if (ending == THROUGH_RELU) sum = (vec)((ivec)sum & (AT(c) > 0.0f));
    if (ending == THROUGH_TANH) sum *= 1.0f - AT(c) * AT(c);
    AT(c) = sum;
}

// One block of c, held in registers.
ENV_FN void multiply_block(const Product p, Ending ending, size_t row, size_t column, int height,
                           int vectors) {
    vec sums[8][4];
    const float *a = p.a + row * p.row_stride, *b = p.b + column;
    float *c = p.c + row * p.pitch + column;
    UNROLLED for (int i = 0; i < height; i++) {
        UNROLLED for (int j = 0; j < vectors; j++) {
            sums[i][j] = begun(ending, b + p.depth * p.pitch + j * LANES);
        }
    }
    if (p.depth == 0) __builtin_unreachable();
    for (size_t k = 0; k < p.depth; k++, a += p.depth_stride, b += p.pitch) {
        UNROLLED for (int i = 0; i < height; i++) {
            UNROLLED for (int j = 0; j < vectors; j++) {
                sums[i][j] += a[i * p.row_stride] * AT(b + j * LANES);
            }
        }
    }
    UNROLLED for (int i = 0; i < height; i++) {
        UNROLLED for (int j = 0; j < vectors; j++) {
            finish(ending, sums[i][j], c + i * p.pitch + j * LANES);
        }
    }
}

ENV_FN void multiply_columns(const Product p, Ending ending, size_t column, int height,
                             int vectors) {
    size_t row = 0;
    for (; row + height <= p.rows; row += height)
        multiply_block(p, ending, row, column, height, vectors);
    UNROLLED for (int rest = 4; rest >= 1; rest /= 2) {
        if (rest < height && row + rest <= p.rows) {
            multiply_block(p, ending, row, column, rest, vectors);
            row += rest;
        }
    }
}

// Blocks are as large as the registers allow: 32 on AVX-512 and Arm, else 16.
ENV_FN void multiply_as(const Product p, Ending ending) {
    size_t column = 0;
#if LANES == 16 || defined(__aarch64__)
    for (; column + 4 * LANES <= p.width; column += 4 * LANES)
        multiply_columns(p, ending, column, 4, 4);
#endif
    for (; column + 2 * LANES <= p.width; column += 2 * LANES)
        multiply_columns(p, ending, column, LANES == 16 ? 8 : LANES == 8 ? 6 : 4, 2);
    if (LANES == 16 && column < p.width) multiply_columns(p, ending, column, 8, 1);
}

// Each case is a copy of the loops with its ending compiled in.
static __attribute__((noinline)) void multiply(const Product p, Ending ending) {
    if (ending == ADD_BIAS) multiply_as(p, ADD_BIAS);
    if (ending == ADD_BIAS_RELU) multiply_as(p, ADD_BIAS_RELU);
    if (ending == ACCUMULATE) multiply_as(p, ACCUMULATE);
    if (ending == REPLACE) multiply_as(p, REPLACE);
    if (ending == THROUGH_RELU) multiply_as(p, THROUGH_RELU);
    if (ending == THROUGH_TANH) multiply_as(p, THROUGH_TANH);
}

// out[row] = bias + x[row] . weights, for `rows` rounded up to a whole vector. A head has too few
// outputs to fill vectors across them, so this sums along the width instead.
static inline void dot_rows(const float *x, int rows, size_t width, size_t pitch,
                            const float *weights, float bias, float *out) {
    if (width == 0) __builtin_unreachable();
    for (int row = 0; row < rows; row += LANES, x += LANES * pitch) {
        vec sums[LANES];
        UNROLLED for (int i = 0; i < LANES; i++) sums[i] = (vec){0};
        for (size_t column = 0; column < width; column += LANES) {
            UNROLLED for (int i = 0; i < LANES; i++) {
                sums[i] += AT(x + i * pitch + column) * AT(weights + column);
            }
        }
        // Each round adds neighbouring lanes and joins two vectors; lane i ends as sums[i]'s total.
        UNROLLED for (int i = 0; i < LANES - 1; i++) {
            vec a = sums[2 * i % LANES], b = sums[(2 * i + 1) % LANES];
            sums[i % LANES] = PICK(a, b, EVENS) + PICK(a, b, ODDS);
        }
        AT(out + row) = sums[LANES - 2] + bias;
    }
}

// sums[pitch] += every row of x[rows][pitch], for a multiple of 4 rows.
static inline void add_rows(const float *x, int rows, size_t pitch, float *sums) {
    for (size_t column = 0; column < pitch; column += LANES) {
        vec partial[4] = {{0}};
        for (int row = 0; row < rows; row += 4) {
            UNROLLED for (int i = 0; i < 4; i++) partial[i] += AT(x + (row + i) * pitch + column);
        }
        AT(sums + column) += (partial[0] + partial[1]) + (partial[2] + partial[3]);
    }
}

// out[width][rows] = x[rows][width] transposed, for a multiple of 16 rows. Unzipping a block's rows
// log2(LANES) times transposes it.
static void transpose(const float *x, size_t rows, size_t width, size_t pitch, float *out,
                      size_t out_pitch) {
    for (size_t row = 0; row < rows; row += LANES) {
        for (size_t column = 0; column < width; column += LANES) {
            vec block[LANES], unzipped[LANES];
            UNROLLED for (int i = 0; i < LANES; i++) block[i] = AT(x + (row + i) * pitch + column);
            UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
                UNROLLED for (int i = 0; i < LANES / 2; i++) {
                    unzipped[i] = PICK(block[2 * i], block[2 * i + 1], EVENS);
                    unzipped[i + LANES / 2] = PICK(block[2 * i], block[2 * i + 1], ODDS);
                }
                UNROLLED for (int i = 0; i < LANES; i++) block[i] = unzipped[i];
            }
            UNROLLED for (int i = 0; i < LANES; i++) AT(out + (column + i) * out_pitch + row) =
                block[i];
        }
    }
}
