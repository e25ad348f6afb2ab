#include "rl/observations.h"

#include <float.h>

#include "env/maths.h"

// How many of `count` rows follow the first without a gap.
static int run_length(const int64_t *rows, int count) {
    if (rows[count - 1] == rows[0] + count - 1) { // the usual case vectorises
        int64_t gaps = 0;
        for (int64_t i = 0; i < count; i++) gaps |= rows[i] ^ (rows[0] + i);
        if (!gaps) return count;
    }
    int run = 1;
    while (run < count && rows[run] == rows[0] + run) run++;
    return run;
}

// A run is often one short row, so its last values go as a block that overlaps the one before.
static void widen(const uint8_t *restrict bytes, size_t size, float *restrict out) {
    enum { BLOCK = 32 };
    if (size < BLOCK) {
        for (size_t i = 0; i < size; i++) out[i] = bytes[i];
        return;
    }
    for (size_t start = 0; start < size; start += BLOCK) {
        const size_t at = start + BLOCK <= size ? start : size - BLOCK;
        _Pragma("GCC unroll 1") for (int i = 0; i < BLOCK; i++) out[at + i] = bytes[at + i];
    }
}

int PF_THIS_ISA(pf_load_observations)(const pf_spec *spec, const void *source, const int64_t *rows,
                                      int count, float *restrict out) {
    const size_t features = spec->features;
    int bad = 0;
    for (int i = 0, run; i < count; i += run, out += run * features) {
        run = run_length(rows + i, count - i);
        const size_t first = rows[i] * features, size = run * features;
        if (spec->obs_type == PF_FIELDS) {
            const char *row = (const char *)source + rows[i] * spec->fields.row_bytes;
            for (int j = 0; j < run; j++, row += spec->fields.row_bytes)
                pf_encode(&spec->fields, row, out + j * features);
            for (size_t j = 0; j < size; j++) bad |= !(pf_abs(out[j]) <= FLT_MAX);
        } else if (spec->obs_type == PF_BYTES) {
            widen((const uint8_t *)source + first, size, out);
        } else if (spec->obs_type == PF_DOUBLES) {
            const double *restrict doubles = (const double *)source + first;
            for (size_t j = 0; j < size; j++) {
                out[j] = (float)doubles[j];
                bad |= !(pf_abs(out[j]) <= FLT_MAX);
            }
        } else {
            const float *restrict floats = (const float *)source + first;
            for (size_t j = 0; j < size; j++) {
                out[j] = floats[j];
                bad |= !(pf_abs(floats[j]) <= FLT_MAX);
            }
        }
    }
    return !bad;
}
