// Dicts: keys and values in the order of insertion, and an index for all but the small ones.
#pragma once

#include "compiled/keys.h"
#include "compiled/sequences.h"

enum { PC_MOST_UNINDEXED = 8, PC_MOST_SEARCHED = 2048 };

// An index is a power of two of int32: each 0, or one more than an entry's place.
PC_INLINE int64_t pc_index_bytes(int64_t entries) {
    return sizeof(pc_head) + (sizeof(int32_t) << (65 - __builtin_clzll(entries)));
}

PC_INLINE uint64_t pc_index_mask(const pc_raw *index) { return (index->head.bytes - 8) / 4 - 1; }
PC_INLINE uint64_t pc_scatter(int64_t hash) { return (uint64_t)hash * 0x9e3779b97f4a7c15u >> 32; }

PC_INLINE int32_t *pc_free_bucket(pc_raw *index, int64_t hash) {
    int32_t *buckets = (int32_t *)index->data;
    uint64_t at = pc_scatter(hash) & pc_index_mask(index);
    while (buckets[at]) at = (at + 1) & pc_index_mask(index);
    return buckets + at;
}

PC_OUTLINE void pc_fill_index(pc_raw *index, const void *storage, int64_t length,
                              const int64_t *known_hashes) {
    memset(index->data, 0, index->head.bytes - sizeof(pc_head));
    for (int64_t i = 0; i < length; i++) {
        const int64_t hash = pc_hash(pc_at(storage)[2 * i], known_hashes);
        if (hash != -1) *pc_free_bucket(index, hash) = (int32_t)i + 1;
    }
}

PC_OUTLINE void pc_dict_reindex(pc_thread *t, void *dict) {
    pc_value cell = PC_EMPTY_CELL;
    if (pc_length(dict) > PC_MOST_UNINDEXED) {
        pc_raw *index = pc_allocate(t, pc_index_bytes(pc_capacity(dict) / 2), PC_IS_RAW);
        pc_fill_index(index, pc_storage(dict), pc_length(dict), t->known_hashes);
        cell = pc_of_pointer(PC_RAW, index);
    }
    pc_store(t, dict, PC_INDEX, cell);
}

PC_INLINE int64_t pc_key_hash(pc_thread *t, int site, pc_value key) {
    const int64_t hash = pc_is_whole(key) ? pc_hash_whole(key.i) : pc_hash(key, t->known_hashes);
    if (PC_UNLIKELY(hash == -1)) pc_trap(t, site);
    return hash;
}

// An object's address changes when it is collected, so one that is a key is looked for everywhere.
PC_OUTLINE int64_t pc_find_object(pc_thread *t, int site, const pc_value *keys, int64_t count,
                                  const void *object) {
    if (count > PC_MOST_SEARCHED) pc_trap(t, site);
    for (int64_t i = 0; i < count; i++)
        if (keys[2 * i].p == object && PC_KIND(keys[2 * i]) == PC_OBJECT) return i;
    return -1;
}

PC_OUTLINE int64_t pc_dict_search(pc_thread *t, int site, const void *dict, pc_value key) {
    if (PC_KIND(key) == PC_OBJECT)
        return pc_length(dict)
                   ? pc_find_object(t, site, pc_at(pc_storage(dict)), pc_length(dict), key.p)
                   : -1;
    const pc_raw *index = pc_at(dict)[PC_INDEX].p;
    const int64_t hash = index || !pc_is_str(key) ? pc_key_hash(t, site, key) : 0;
    if (!index) {
        for (int64_t i = 0; i < pc_length(dict); i++)
            if (pc_equal(pc_at(pc_storage(dict))[2 * i], key)) return i;
        return -1;
    }
    for (uint64_t at = pc_scatter(hash);; at++) {
        const int64_t place = ((const int32_t *)index->data)[at & pc_index_mask(index)] - 1;
        if (place < 0 || pc_equal(pc_at(pc_storage(dict))[2 * place], key)) return place;
    }
}

// The key's place, or -1. A table's keys are often just 0, 1, 2 and so on.
PC_INLINE int64_t pc_dict_find(pc_thread *t, int site, const void *dict, pc_value key) {
    if (pc_is_whole(key) && (uint64_t)key.i < (uint64_t)pc_length(dict)) {
        const pc_value there = pc_at(pc_storage(dict))[2 * key.i];
        if (pc_is_whole(there) && there.i == key.i) return key.i;
    }
    return pc_dict_search(t, site, dict, key);
}

// For a dict whose keys are all strings.
PC_OUTLINE int64_t pc_dict_find_text(pc_thread *t, const void *dict, void *text) {
    const int64_t length = pc_length(dict);
    if (PC_UNLIKELY(length > PC_MOST_UNINDEXED))
        return pc_dict_search(t, PC_NO_TRAP, dict, pc_of_pointer(PC_STR, text));
    int64_t place = -1; // with no early exit, which the CPU could not foresee
    for (int64_t i = 0; i < length; i++)
        place = pc_at(pc_storage(dict))[2 * i].p == text ? i : place;
    return place;
}

// The key is a new one.
PC_OUTLINE void pc_dict_append(pc_thread *t, void *dict, pc_value key, pc_value value) {
    const int64_t length = pc_length(dict);
    const bool is_full = 2 * length == pc_capacity(dict);
    if (is_full) pc_move_storage(t, dict, 0, 2 * length, 4 * length + 8);
    pc_store(t, pc_storage(dict), 2 * length, key);
    pc_store(t, pc_storage(dict), 2 * length + 1, value);
    pc_store_int(t, dict, PC_LENGTH, length + 1);
    pc_raw *index = pc_at(dict)[PC_INDEX].p;
    if (index && !is_full) {
        int32_t *bucket = pc_free_bucket(index, pc_hash(key, t->known_hashes));
        pc_will_write(t, index, bucket, sizeof *bucket);
        *bucket = (int32_t)length + 1;
    } else if (length >= PC_MOST_UNINDEXED) {
        pc_dict_reindex(t, dict);
    }
}

PC_OUTLINE void pc_dict_delete(pc_thread *t, void *dict, int64_t place) {
    pc_close_gap(t, pc_storage(dict), 2 * pc_length(dict), 2 * place, 2);
    pc_store_int(t, dict, PC_LENGTH, pc_length(dict) - 1);
    pc_dict_reindex(t, dict);
}
