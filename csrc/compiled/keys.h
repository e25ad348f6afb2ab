// Python's hash and equality, for the keys of dicts and the members of sets: numbers, strings,
// known objects and tuples of those.
#pragma once

#include <math.h>

#include "compiled/value.h"

#define PC_HASH_MODULUS (((uint64_t)1 << 61) - 1)

PC_INLINE bool pc_is_whole(pc_value v) {
    return PC_KIND(v) - PC_INT_ENUM < PC_UINT64 - PC_INT_ENUM;
}
PC_INLINE bool pc_is_real(pc_value v) { return PC_KIND(v) - PC_FLOAT <= PC_FLOAT64 - PC_FLOAT; }
PC_INLINE bool pc_is_str(pc_value v) { return PC_KIND(v) - PC_STR <= PC_STR_ENUM - PC_STR; }
PC_INLINE bool pc_is_bytes(pc_value v) { return PC_KIND(v) - PC_BYTES <= PC_NP_BYTES - PC_BYTES; }

PC_INLINE int64_t pc_signed_hash(uint64_t magnitude, bool is_negative) {
    const int64_t hash = is_negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return hash == -1 ? -2 : hash;
}

PC_INLINE int64_t pc_hash_whole(int64_t i) {
    const uint64_t magnitude = i < 0 ? -(uint64_t)i : (uint64_t)i;
    return pc_signed_hash(magnitude < PC_HASH_MODULUS ? magnitude : magnitude % PC_HASH_MODULUS,
                          i < 0);
}

// A number's hash is its value modulo 2^61 - 1, in which a power of two is a rotation.
PC_OUTLINE int64_t pc_hash_real(double d) {
    if (__builtin_isnan(d)) return -1;
    if (__builtin_isinf(d)) return d > 0 ? 314159 : -314159;
    int exponent;
    const uint64_t digits = (uint64_t)ldexp(frexp(__builtin_fabs(d), &exponent), 53);
    const int turn = ((exponent - 53) % 61 + 61) % 61;
    return pc_signed_hash((digits << turn & PC_HASH_MODULUS) | digits >> (61 - turn), d < 0);
}

// It is -1, as no hash of Python's is, for a key that goes by its address, such as a NaN.
PC_OUTLINE int64_t pc_hash(pc_value key, const int64_t *known_hashes) {
    if (pc_is_whole(key)) return pc_hash_whole(key.i);
    if (PC_KIND(key) == PC_KNOWN || PC_KIND(key) == PC_STR_ENUM) return known_hashes[key.tag >> 8];
    if (pc_is_str(key) || pc_is_bytes(key)) return ((const pc_text *)key.p)->hash;
    if (pc_is_real(key)) return pc_hash_real(key.d);
    if (PC_KIND(key) == PC_UINT64) return (uint64_t)key.i % PC_HASH_MODULUS;
    if (PC_KIND(key) != PC_TUPLE) return -1;
    const uint64_t first = 11400714785074694791u, second = 14029467366897019727u;
    const uint64_t fifth = 2870177450012600261u; // of xxHash's primes
    uint64_t sum = fifth;
    for (int64_t i = 0; i < pc_count(key.p); i++) {
        const pc_value item = pc_at(key.p)[i];
        const int64_t part =
            pc_is_whole(item) ? pc_hash_whole(item.i) : pc_hash(item, known_hashes);
        if (part == -1) return -1;
        sum += part * second;
        sum = (sum << 31 | sum >> 33) * first;
    }
    sum += pc_count(key.p) ^ (fifth ^ 3527539);
    return sum == (uint64_t)-1 ? 1546275796 : (int64_t)sum;
}

PC_INLINE __int128 pc_whole_part(pc_value v) {
    if (pc_is_real(v)) return (__int128)v.d;
    return PC_KIND(v) == PC_UINT64 ? (__int128)(uint64_t)v.i : v.i;
}

PC_OUTLINE bool pc_equal_slowly(pc_value a, pc_value b);

PC_INLINE bool pc_equal(pc_value a, pc_value b) {
    if (pc_is_whole(a) && pc_is_whole(b)) return a.i == b.i;
    if (pc_is_str(a) && pc_is_str(b)) return a.p == b.p;
    return pc_equal_slowly(a, b);
}

PC_OUTLINE bool pc_equal_slowly(pc_value a, pc_value b) {
    if (PC_KIND(a) == PC_TUPLE && PC_KIND(b) == PC_TUPLE) {
        if (pc_count(a.p) != pc_count(b.p)) return false;
        for (int64_t i = 0; i < pc_count(a.p); i++)
            if (!pc_equal(pc_at(a.p)[i], pc_at(b.p)[i])) return false;
        return true;
    }
    if (pc_is_real(a) && pc_is_real(b)) return a.d == b.d;
    if (pc_is_bytes(a) && pc_is_bytes(b)) return a.p == b.p;
    if (PC_KIND(a) == PC_KNOWN) return a.tag == b.tag;
    const pc_value pair[] = {a, b};
    for (int i = 0; i < 2; i++) {
        const pc_value v = pair[i];
        if (PC_KIND(v) < PC_INT_ENUM || PC_KIND(v) > PC_FLOAT64) return false;
        if (pc_is_real(v) && !(__builtin_fabs(v.d) <= 0x1p64 && v.d == __builtin_floor(v.d)))
            return false;
    }
    return pc_whole_part(a) == pc_whole_part(b);
}
