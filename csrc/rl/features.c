#include "rl/features.h"

#include <math.h>
#include <string.h>

// A field's values need not be aligned.
#define READ(type, at) (*(type *)memcpy(&(type){0}, at, sizeof(type)))

static double from_half(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    if (exponent == 31) return NAN; // or an infinity, which is as bad
    const double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

static double real_at(int bytes, const char *at) {
    return bytes == 8   ? READ(double, at)
           : bytes == 4 ? READ(float, at)
                        : from_half(READ(uint16_t, at));
}

// As the bits of an int64_t.
static uint64_t integer_at(const pf_field *field, const char *at) {
    const int is_signed = field->kind == 'i';
    if (field->bytes == 1) return is_signed ? (uint64_t)READ(int8_t, at) : READ(uint8_t, at);
    if (field->bytes == 2) return is_signed ? (uint64_t)READ(int16_t, at) : READ(uint16_t, at);
    if (field->bytes == 4) return is_signed ? (uint64_t)READ(int32_t, at) : READ(uint32_t, at);
    return READ(uint64_t, at);
}

static float number_at(const pf_field *field, const char *values, int64_t i) {
    const char *at = values + i * field->bytes;
    if (field->kind == 'f') {
        const double *origins = field->origins;
        return (float)(real_at(field->bytes, at) - (origins ? origins[i] : 0));
    }
    const uint64_t value = integer_at(field, at), *origins = field->origins;
    if (origins) return (float)(int64_t)(value - origins[i]);
    return field->kind == 'i' ? (float)(int64_t)value : (float)value;
}

// A value that is out of range, such as padding, is no category.
static float *one_hot(const pf_field *field, const char *values, float *out) {
    for (int64_t i = 0; i < field->size; out += field->counts[i++]) {
        const char *at = values + i * field->bytes;
        const uint64_t value = field->kind == 'f' ? (uint64_t)(int64_t)real_at(field->bytes, at)
                                                  : integer_at(field, at);
        const uint64_t category = value - field->starts[i];
        memset(out, 0, field->counts[i] * sizeof(float));
        if (category < (uint64_t)field->counts[i]) out[category] = 1.0f;
    }
    return out;
}

void pf_encode(const pf_fields *fields, const char *observation, float *features) {
    for (const pf_field *field = fields->each; field < fields->each + fields->count; field++) {
        const char *restrict values = observation + field->offset;
        float *restrict out = features;
        const int64_t size = field->size;
        if (field->counts) {
            features = one_hot(field, values, out);
            continue;
        }
        if (!field->origins && field->kind == 'f' && field->bytes == 4)
            memcpy(out, values, size * sizeof(float));
        else if (!field->origins && field->kind != 'i' && field->bytes == 1)
            for (int64_t i = 0; i < size; i++) out[i] = (uint8_t)values[i];
        else
            for (int64_t i = 0; i < size; i++) out[i] = number_at(field, values, i);
        features += size;
    }
}
