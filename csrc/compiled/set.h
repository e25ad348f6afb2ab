// Sets. The order of iteration shows, so each member lies where CPython's table would have it.
#pragma once

#include "compiled/dict.h"

enum { PC_SMALLEST_TABLE = 8, PC_NEIGHBOURS = 9 };

typedef struct {
    pc_value hash, key;
} pc_member;

PC_INLINE pc_member *pc_members(const void *set) { return (pc_member *)pc_at(pc_storage(set)); }
PC_INLINE int64_t pc_table_size(const void *set) { return pc_capacity(set) / 2; }
PC_INLINE int64_t pc_set_fill(const void *set) { return pc_at(set)[PC_FILL].i; }

// The places to try for a hash: a short run of neighbours, and then a jump.
typedef struct {
    uint64_t at, start, unused_bits, mask;
} pc_probe;

PC_INLINE pc_probe pc_first_probe(int64_t hash, int64_t size) {
    return (pc_probe){hash & (size - 1), hash & (size - 1), hash, size - 1};
}

PC_INLINE void pc_next_probe(pc_probe *probe) {
    if (probe->start + PC_NEIGHBOURS <= probe->mask && probe->at++ < probe->start + PC_NEIGHBOURS)
        return;
    probe->unused_bits >>= 5;
    probe->at = probe->start = (probe->start * 5 + 1 + probe->unused_bits) & probe->mask;
}

PC_INLINE void pc_put_member(pc_thread *t, void *set, int64_t place, int64_t hash, pc_value key) {
    pc_store_int(t, pc_storage(set), 2 * place, hash);
    pc_store(t, pc_storage(set), 2 * place + 1, key);
}

// Gives the set a new table of `size` places that holds the members of `source`.
PC_OUTLINE void pc_set_rebuild(pc_thread *t, void *set, const void *source, int64_t size,
                               bool keeps_places) {
    void *storage = pc_new_empty_cells(t, 2 * size);
    pc_member *table = (pc_member *)pc_at(storage);
    for (int64_t i = 0; i < pc_table_size(source); i++) {
        const pc_member member = pc_members(source)[i];
        if (!member.key.tag) continue;
        pc_probe probe = pc_first_probe(keeps_places ? i : member.hash.i, size);
        while (table[probe.at].key.tag) pc_next_probe(&probe);
        table[probe.at] = member;
    }
    pc_store_int(t, set, PC_FILL, pc_length(source));
    pc_store_int(t, set, PC_LENGTH, pc_length(source));
    pc_store(t, set, PC_ITEMS, pc_of_pointer(PC_STORAGE, storage));
}

PC_INLINE void pc_set_resize(pc_thread *t, void *set, int64_t more_than) {
    int64_t size = PC_SMALLEST_TABLE;
    while (size <= more_than) size *= 2;
    const bool stays = size == PC_SMALLEST_TABLE && size == pc_table_size(set);
    if (!stays || pc_set_fill(set) != pc_length(set)) pc_set_rebuild(t, set, set, size, false);
}

PC_INLINE void pc_set_regrow(pc_thread *t, void *set) {
    pc_set_resize(t, set, pc_length(set) * (pc_length(set) > 50000 ? 2 : 4));
}

PC_OUTLINE void pc_set_clear(pc_thread *t, void *set) {
    pc_clear(t, set);
    pc_set_rebuild(t, set, set, PC_SMALLEST_TABLE, false);
}

// The key's place, or else -1 less the place where it would go.
PC_OUTLINE int64_t pc_set_search(const void *set, int64_t hash, pc_value key) {
    int64_t deleted = -1;
    for (pc_probe probe = pc_first_probe(hash, pc_table_size(set));; pc_next_probe(&probe)) {
        const pc_member *member = pc_members(set) + probe.at;
        if (member->key.tag) {
            if (member->hash.i == hash && pc_equal(member->key, key)) return probe.at;
        } else if (member->hash.i == -1) {
            deleted = probe.at;
        } else {
            return -1 - (deleted < 0 ? (int64_t)probe.at : deleted);
        }
    }
}

PC_INLINE int64_t pc_set_find(pc_thread *t, int site, const void *set, pc_value key) {
    if (PC_KIND(key) == PC_OBJECT)
        return pc_find_object(t, site, &pc_members(set)->key, pc_table_size(set), key.p);
    return pc_set_search(set, pc_key_hash(t, site, key), key);
}

PC_OUTLINE void pc_set_add(pc_thread *t, int site, void *set, pc_value key) {
    const bool is_object = PC_KIND(key) == PC_OBJECT; // any free place will do for it
    if (is_object && pc_set_find(t, site, set, key) >= 0) return;
    const int64_t hash = is_object ? key.i >> 4 : pc_key_hash(t, site, key);
    const int64_t place = -1 - pc_set_search(set, hash, key);
    if (place < 0) return;
    const bool is_reused = pc_members(set)[place].hash.i == -1;
    pc_put_member(t, set, place, hash, key);
    pc_store_int(t, set, PC_LENGTH, pc_length(set) + 1);
    if (is_reused) return;
    pc_store_int(t, set, PC_FILL, pc_set_fill(set) + 1);
    if (pc_set_fill(set) * 5 >= (pc_table_size(set) - 1) * 3) pc_set_regrow(t, set);
}

PC_INLINE void pc_set_delete(pc_thread *t, void *set, int64_t place) {
    pc_put_member(t, set, place, -1, PC_EMPTY_CELL);
    pc_store_int(t, set, PC_LENGTH, pc_length(set) - 1);
}

// Comes before the keys of a dict, or the members of a set, are added.
PC_OUTLINE void pc_set_expect(pc_thread *t, void *set, int64_t count) {
    if ((pc_set_fill(set) + count) * 5 >= (pc_table_size(set) - 1) * 3)
        pc_set_resize(t, set, (pc_length(set) + count) * 2);
}

PC_OUTLINE void pc_set_merge(pc_thread *t, int site, void *set, const void *other) {
    if (set == other || !pc_length(other)) return;
    pc_set_expect(t, set, pc_length(other));
    if (!pc_set_fill(set)) {
        const int64_t size = pc_table_size(set);
        const bool is_alike =
            size == pc_table_size(other) && pc_set_fill(other) == pc_length(other);
        pc_set_rebuild(t, set, other, size, is_alike);
        return;
    }
    for (int64_t i = 0; i < pc_table_size(other); i++)
        if (pc_members(other)[i].key.tag) pc_set_add(t, site, set, pc_members(other)[i].key);
}

// Comes after many members are taken out at once.
PC_OUTLINE void pc_set_tidy(pc_thread *t, void *set) {
    if (pc_set_fill(set) - pc_length(set) > (pc_table_size(set) - 1) / 4) pc_set_regrow(t, set);
}

// The place of the member that `pop` takes. The set is not empty.
PC_OUTLINE int64_t pc_set_next(pc_thread *t, void *set) {
    const int64_t mask = pc_table_size(set) - 1;
    int64_t place = pc_at(set)[PC_FINGER].i & mask;
    while (!pc_members(set)[place].key.tag) place = (place + 1) & mask;
    pc_store_int(t, set, PC_FINGER, place + 1);
    return place;
}
