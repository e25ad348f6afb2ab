// Lists and deques.
#pragma once

#include "compiled/thread.h"

#define PC_EMPTY_CELL ((pc_value){0})

PC_INLINE void *pc_new_container(pc_thread *t, int cells) {
    void *made = pc_new_cells(t, cells);
    pc_at(made)[PC_LENGTH] = pc_of_int(PC_INT, 0);
    for (int i = 1; i < cells; i++) pc_at(made)[i] = PC_EMPTY_CELL;
    return made;
}

PC_INLINE void *pc_filled(void *made, int64_t length, void *storage) {
    pc_at(made)[PC_LENGTH].i = length;
    pc_at(made)[PC_ITEMS] = pc_of_pointer(PC_STORAGE, storage);
    return made;
}

PC_INLINE int64_t pc_capacity(const void *container) {
    return pc_storage(container) ? pc_count(pc_storage(container)) : 0;
}

// Gives a container new storage, which starts with `used` cells of the old from `first` on.
PC_OUTLINE void pc_move_storage(pc_thread *t, void *container, int64_t first, int64_t used,
                                int64_t capacity) {
    void *storage = pc_new_cells(t, capacity);
    const int64_t old = pc_capacity(container);
    for (int64_t i = 0; i < used; i++, first++)
        pc_at(storage)[i] = pc_at(pc_storage(container))[first < old ? first : first - old];
    memset(pc_at(storage) + used, 0, (capacity - used) * sizeof(pc_value));
    pc_store(t, container, PC_ITEMS, pc_of_pointer(PC_STORAGE, storage));
}

// Gives a new list room for its first items.
PC_INLINE void pc_list_reserve(pc_thread *t, void *made, int64_t capacity) {
    if (PC_UNLIKELY(capacity > 4)) {
        pc_filled(made, 0, pc_new_empty_cells(t, capacity));
    } else {
        pc_filled(made, 0, pc_new_empty_cells(t, 4));
    }
}

PC_INLINE void pc_list_append(pc_thread *t, void *list, pc_value value) {
    const int64_t length = pc_length(list);
    if (PC_UNLIKELY(length == pc_capacity(list)))
        pc_move_storage(t, list, 0, length, 2 * length + 4);
    pc_store(t, pc_storage(list), length, value);
    pc_store_int(t, list, PC_LENGTH, length + 1);
}

// A new list of `count` items of `source`, `step` apart. `made` is an empty one.
PC_INLINE void pc_list_fill(pc_thread *t, void *made, const void *source, int64_t start,
                            int64_t step, int64_t count) {
    if (count <= 0) return;
    void *storage = pc_new_cells(t, count);
    const pc_value *from = pc_at(pc_storage(source)) + start;
    for (int64_t i = 0; i < count; i++) pc_set_cell(pc_at(storage) + i, from[i * step]);
    pc_filled(made, count, storage);
}

PC_OUTLINE void pc_list_append_many(pc_thread *t, void *list, const void *source, int64_t start,
                                    int64_t step, int64_t count) {
    const int64_t length = pc_length(list);
    if (length + count > pc_capacity(list)) pc_move_storage(t, list, 0, length, 2 * length + count);
    const pc_value *from = pc_at(pc_storage(source)) + start;
    void *storage = pc_storage(list);
    if (pc_is_young(t, storage))
        for (int64_t i = 0; i < count; i++)
            pc_set_cell(pc_at(storage) + length + i, from[i * step]);
    else
        for (int64_t i = 0; i < count; i++) pc_store(t, storage, length + i, from[i * step]);
    pc_store_int(t, list, PC_LENGTH, length + count);
}

// Appends `count` items of `source`, which may be the same list, `step` apart.
PC_INLINE void pc_list_extend(pc_thread *t, void *list, const void *source, int64_t start,
                              int64_t step, int64_t count) {
    if (count == 1) pc_list_append(t, list, pc_at(pc_storage(source))[start]);
    if (count > 1) pc_list_append_many(t, list, source, start, step, count);
}

PC_OUTLINE void pc_list_insert(pc_thread *t, void *list, int64_t place, pc_value value) {
    pc_list_append(t, list, value);
    void *storage = pc_storage(list);
    for (int64_t i = pc_length(list) - 1; i > place; i--)
        pc_store(t, storage, i, pc_at(storage)[i - 1]);
    pc_store(t, storage, place, value);
}

// Closes a gap of `count` among the `used` cells of some storage.
PC_OUTLINE void pc_close_gap(pc_thread *t, void *storage, int64_t used, int64_t place,
                             int64_t count) {
    for (int64_t i = place; i < used; i++)
        pc_store(t, storage, i, i + count < used ? pc_at(storage)[i + count] : PC_EMPTY_CELL);
}

PC_INLINE void pc_list_delete(pc_thread *t, void *list, int64_t place, int64_t count) {
    pc_close_gap(t, pc_storage(list), pc_length(list), place, count);
    pc_store_int(t, list, PC_LENGTH, pc_length(list) - count);
}

PC_INLINE void pc_clear(pc_thread *t, void *container) {
    pc_store_int(t, container, PC_LENGTH, 0);
    pc_store(t, container, PC_ITEMS, PC_EMPTY_CELL);
}

// A short list keeps its storage, as it will likely be filled again.
PC_INLINE void pc_list_clear(pc_thread *t, void *list) {
    if (pc_capacity(list) > 8) return pc_clear(t, list);
    for (int64_t i = 0; i < pc_length(list); i++) pc_store(t, pc_storage(list), i, PC_EMPTY_CELL);
    pc_store_int(t, list, PC_LENGTH, 0);
}

PC_INLINE void pc_swap(pc_thread *t, void *storage, int64_t i, int64_t j) {
    const pc_value first = pc_at(storage)[i];
    pc_store(t, storage, i, pc_at(storage)[j]);
    pc_store(t, storage, j, first);
}

// Where a deque's item `index` is in its storage.
PC_INLINE int64_t pc_deque_place(const void *deque, int64_t index) {
    const int64_t place = pc_at(deque)[PC_FIRST].i + index, capacity = pc_capacity(deque);
    return place < capacity ? place : place - capacity;
}

PC_INLINE void pc_deque_drop(pc_thread *t, void *deque, bool at_left) {
    const int64_t length = pc_length(deque) - 1;
    pc_store(t, pc_storage(deque), pc_deque_place(deque, at_left ? 0 : length), PC_EMPTY_CELL);
    if (at_left) pc_store_int(t, deque, PC_FIRST, pc_deque_place(deque, 1));
    pc_store_int(t, deque, PC_LENGTH, length);
}

PC_OUTLINE void pc_deque_push(pc_thread *t, void *deque, pc_value value, bool at_left) {
    const pc_value most = pc_at(deque)[PC_MAXLEN];
    if (most.tag == PC_INT && most.i == pc_length(deque)) {
        if (most.i == 0) return;
        pc_deque_drop(t, deque, !at_left);
    }
    const int64_t length = pc_length(deque);
    if (length == pc_capacity(deque)) {
        pc_move_storage(t, deque, pc_at(deque)[PC_FIRST].i, length, 2 * length + 4);
        pc_store_int(t, deque, PC_FIRST, 0);
    }
    if (at_left) pc_store_int(t, deque, PC_FIRST, pc_deque_place(deque, pc_capacity(deque) - 1));
    pc_store(t, pc_storage(deque), pc_deque_place(deque, at_left ? 0 : length), value);
    pc_store_int(t, deque, PC_LENGTH, length + 1);
}

// One end of a slice, as slice.indices gives it.
PC_INLINE int64_t pc_slice_end(int64_t end, int64_t length, int64_t step) {
    if (end < 0) return end + length >= 0 ? end + length : -(step < 0);
    return end < length ? end : length - (step < 0);
}

PC_INLINE int64_t pc_range_length(int64_t start, int64_t stop, int64_t step) {
    if (step > 0) return start < stop ? ((uint64_t)stop - start - 1) / step + 1 : 0;
    return start > stop ? ((uint64_t)start - stop - 1) / -(uint64_t)step + 1 : 0;
}
