#include "batch/actions.h"

#include <float.h>
#include <math.h>

#define INLINE static inline __attribute__((always_inline))

// Whether every row is live. Reading the mask first keeps it out of the loops that matter.
INLINE int all_live(const uint8_t *live, int64_t rows) {
    uint8_t any_dead = 0;
    if (live)
        for (int64_t row = 0; row < rows; row++) any_dead |= live[row] == 0;
    return !any_dead;
}

// The top bit of `index | (last - index)` is set just when the index is outside 0..last. Unlike a
// 64-bit comparison, that vectorises on every instruction set.
#define COPY_INDICES(name, Unsigned)                                                         \
    INLINE int name(const Unsigned *source, int32_t *target, int64_t count, Unsigned last) { \
        Unsigned outside = 0;                                                                \
        for (int64_t i = 0; i < count; i++) {                                                \
            outside |= source[i] | (last - source[i]);                                       \
            target[i] = (int32_t)source[i];                                                  \
        }                                                                                    \
        return !(outside >> (8 * sizeof(Unsigned) - 1));                                     \
    }
COPY_INDICES(copy_indices32, uint32_t)
COPY_INDICES(copy_indices64, uint64_t)

INLINE int copy_finite(const float *source, float *target, int64_t count) {
    int bad = 0;
    for (int64_t i = 0; i < count; i++) {
        bad |= !(fabsf(source[i]) <= FLT_MAX);
        target[i] = source[i];
    }
    return !bad;
}

INLINE double load(const void *source, int type, int64_t i) {
    switch (type) {
    case PF_INT32:
        return ((const int32_t *)source)[i];
    case PF_INT64:
        return (double)((const int64_t *)source)[i];
    case PF_FLOAT32:
        return ((const float *)source)[i];
    default:
        return ((const double *)source)[i];
    }
}

INLINE int copy_any(const pf_action_format *format, const void *source, int source_type,
                    void *target, int64_t rows, const uint8_t *live) {
    const int type = format->type, width = format->width, discrete = format->discrete;
    const double largest = type == PF_FLOAT64 ? DBL_MAX : FLT_MAX;
    for (int64_t row = 0, i = 0; row < rows; row++) {
        for (int column = 0; column < width; column++, i++) {
            double value = !live || live[row] ? load(source, source_type, i) : 0.0;
            if (column < discrete) {
                if (!(value >= 0 && value < format->choices[column] && value == (int32_t)value))
                    return 0;
            } else if (!(fabs(value) <= largest)) {
                return 0;
            }
            if (type == PF_INT32) ((int32_t *)target)[i] = (int32_t)value;
            if (type == PF_FLOAT32) ((float *)target)[i] = (float)value;
            if (type == PF_FLOAT64) ((double *)target)[i] = value;
        }
    }
    return 1;
}

int PF_THIS_ISA(pf_write_actions)(const pf_action_format *format, const void *source,
                                  int source_type, void *target, int64_t rows,
                                  const uint8_t *live) {
    if (all_live(live, rows)) {
        if (format->type == PF_INT32 && format->width == 1) {
            uint32_t last = (uint32_t)format->choices[0] - 1;
            if (source_type == PF_INT64) return copy_indices64(source, target, rows, last);
            if (source_type == PF_INT32) return copy_indices32(source, target, rows, last);
        }
        if (format->type == PF_FLOAT32 && source_type == PF_FLOAT32 && !format->discrete)
            return copy_finite(source, target, rows * format->width);
    }
    return copy_any(format, source, source_type, target, rows, live);
}
