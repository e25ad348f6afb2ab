// NumPy's arrays. The loops over them are generated; here are their headers, and calls into NumPy.
#pragma once

#include "compiled/numbers.h"

#define PC_ARRAY_OF(address) ((pc_array *)(address))

// For a large constant size, GCC would use instructions that are slower than the C library.
PC_INLINE size_t pc_size(size_t bytes) {
    if (!__builtin_constant_p(bytes) || bytes > 128) __asm__("" : "+r"(bytes));
    return bytes;
}

PC_INLINE void pc_zero(int64_t to, int64_t bytes) { memset((char *)to, 0, pc_size(bytes)); }
PC_INLINE void pc_copy(int64_t to, int64_t from, int64_t bytes) {
    memcpy((char *)to, (char *)from, pc_size(bytes));
}

PC_INLINE pc_array *pc_new_array(pc_thread *t, int element_bytes, int dimensions,
                                 const int64_t *shape) {
    uint64_t bytes = element_bytes, strides[dimensions + 1];
    for (int i = dimensions - 1; i >= 0; i--) {
        strides[i] = bytes;
        bytes *= shape[i];
        if (PC_UNLIKELY(((uint64_t)shape[i] | bytes) > INT32_MAX)) pc_trap(t, PC_OUT_OF_MEMORY);
    }
    pc_array *array = pc_allocate(t, sizeof(pc_array) + 16 * dimensions + bytes, PC_IS_ARRAY);
    array->base = array;
    array->data = (char *)(array->dims + 2 * dimensions);
    for (int i = 0; i < dimensions; i++)
        array->dims[i] = shape[i], array->dims[dimensions + i] = strides[i];
    return array;
}

// Its elements are in no heap.
PC_INLINE pc_array *pc_foreign_array(pc_thread *t, int64_t data, int dimensions,
                                     const int64_t *dims) {
    pc_array *array = pc_allocate(t, sizeof(pc_array) + 16 * dimensions, PC_IS_ARRAY);
    array->base = NULL;
    array->data = (char *)data;
    for (int i = 0; i < 2 * dimensions; i++) array->dims[i] = dims[i];
    return array;
}

PC_INLINE pc_array *pc_new_view(pc_thread *t, const pc_array *parent, int64_t offset,
                                int dimensions, const int64_t *dims) {
    pc_array *view = pc_foreign_array(t, (int64_t)parent->data + offset, dimensions, dims);
    view->head.meta |= parent->head.meta & PC_READ_ONLY;
    view->base = parent->base;
    return view;
}

// Comes before writes to any of an array's elements.
PC_INLINE void pc_will_write_all(pc_thread *t, pc_array *array, int element_bytes, int dimensions) {
    int64_t low = 0, high = element_bytes;
    for (int i = 0; i < dimensions; i++) {
        if (!array->dims[i]) return pc_will_write(t, array, array->data, 0);
        const int64_t span = (array->dims[i] - 1) * array->dims[dimensions + i];
        *(span < 0 ? &low : &high) += span;
    }
    pc_will_write(t, array, array->data + low, high - low);
}

PC_INLINE bool pc_is_dense(const pc_array *array, int element_bytes, int dimensions) {
    int64_t stride = element_bytes;
    bool is_dense = true;
    for (int i = dimensions - 1; i >= 0; i--) {
        is_dense &= array->dims[i] == 1 || array->dims[dimensions + i] == stride;
        stride *= array->dims[i];
    }
    return is_dense || !stride;
}

// The axes from the longest stride to the shortest, four bits each with the last lowest. Axes of
// one element have no stride that counts, and go first.
PC_OUTLINE int64_t pc_axis_order(const pc_array *array, int dimensions) {
    int64_t order = 0, lengths[16];
    for (int i = 0; i < dimensions; i++)
        lengths[i] = array->dims[i] > 1 ? llabs(array->dims[dimensions + i]) : INT64_MAX;
    for (int done = 0; done < dimensions; done++) {
        int longest = 0;
        for (int i = 1; i < dimensions; i++)
            if (lengths[i] > lengths[longest]) longest = i;
        order = order << 4 | longest;
        lengths[longest] = -1;
    }
    return order;
}

// Lays out a new array's axes in such an order.
PC_OUTLINE void pc_lay_out(pc_array *array, int element_bytes, int dimensions, int64_t order) {
    int64_t stride = element_bytes;
    for (int i = 0; i < dimensions; i++, order >>= 4) {
        array->dims[dimensions + (order & 15)] = stride;
        stride *= array->dims[order & 15];
    }
}

// What NumPy keeps for each dtype. The last argument is only for dtypes of varying size.
typedef void pc_dot(int64_t a, intptr_t stride, int64_t b, intptr_t b_stride, int64_t out,
                    intptr_t count, void *unused);
typedef int pc_sort(int64_t data, intptr_t count, void *unused);
typedef int pc_argsort(int64_t data, int64_t order, intptr_t count, void *unused);

// `dims` is n, k and m, and then two strides for each of the three matrices.
PC_OUTLINE void pc_matmul(const pc_loop *loop, int64_t a, int64_t b, int64_t out,
                          const int64_t *dims) {
    intptr_t sizes[] = {1, dims[0], dims[1], dims[2]}, strides[9] = {0};
    for (int i = 3; i < 9; i++) strides[i] = dims[i];
    loop->run((char *[]){(char *)a, (char *)b, (char *)out}, sizes, strides, loop->data);
}

// Arrays in NumPy's memory have no base here, so any two of those may.
PC_INLINE bool pc_may_overlap(const pc_array *a, const pc_array *b) { return a->base == b->base; }
