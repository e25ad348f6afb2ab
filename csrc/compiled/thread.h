// What compiled code needs while it runs: allocation, writes that can be undone, and traps.
//
// New objects go in the thread's nursery. A write to an older object is logged first. A trap undoes
// the log, which leaves the env as it was before the call; a commit finds in the log the cells
// that lead into the nursery, and moves what they reach to the env's own heap.
#pragma once

#include <setjmp.h>
#include <string.h>

#include "compiled/value.h"

// The program's own sites, each a line of Python, are numbered from PC_FIRST_SITE.
enum { PC_NO_TRAP, PC_OUT_OF_FUEL, PC_OUT_OF_MEMORY, PC_SHARED_WRITE, PC_TOO_DEEP, PC_FIRST_SITE };
enum { PC_FUEL = 1 << 27 };
enum { PC_MOST_DEPTH = 500 }; // Python, with a limit of 1,000, decides on anything deeper

typedef struct {
    void *address;
    int64_t bytes; // 0 for a cell
    pc_value old;  // a cell, up to 16 bytes, or in `p` a longer copy in the nursery
} pc_undo;

typedef struct pc_thread {
    char *top, *nursery, *end; // recursive calls keep their variables from `end` downwards
    pc_undo *log_top, *log, *log_end;
    int64_t fuel;                  // turns of loops that are left; an endless one goes on in Python
    const void *logged_generator;  // its state is in the log already
    const void *logged_simulation; // as is this one's
    int depth;                     // of calls that may recurse
    int trap;
    const pc_value *outside;     // by index in Program.outside
    const int64_t *known_hashes; // Python's hash of each known object, by variant
    const pc_text *(*intern)(const char *ascii, int64_t bytes); // null once the table is full
    double *staged_times; // by pc_clock_kind, while a step is checked; otherwise null
    void *row;            // the caller's own, for the entry's arguments and results
    sigjmp_buf escape;
} pc_thread;

typedef void pc_entry(pc_thread *t, void *root);

static __attribute__((noinline, noreturn, cold, unused)) void pc_trap(pc_thread *t, int site) {
    t->trap = site;
    siglongjmp(t->escape, 1);
}

PC_INLINE void pc_burn(pc_thread *t) {
    if (PC_UNLIKELY(--t->fuel < 0)) pc_trap(t, PC_OUT_OF_FUEL);
}

PC_INLINE void pc_descend(pc_thread *t) {
    if (PC_UNLIKELY(++t->depth > PC_MOST_DEPTH)) pc_trap(t, PC_TOO_DEEP);
    pc_burn(t);
}

#define PC_PUSH(t, variable)                                             \
    if (PC_UNLIKELY(t->end - t->top < 16)) pc_trap(t, PC_OUT_OF_MEMORY); \
    memcpy(t->end -= 16, &variable, sizeof variable)
#define PC_POP(t, variable) memcpy(&variable, (t->end += 16) - 16, sizeof variable)

PC_INLINE bool pc_is_young(const pc_thread *t, const void *address) {
    return (uintptr_t)address - (uintptr_t)t->nursery < (uintptr_t)(t->end - t->nursery);
}

// `bytes` counts the head. The contents are not cleared.
PC_INLINE void *pc_allocate(pc_thread *t, uint64_t bytes, enum pc_shape shape) {
    char *object = t->top;
    const uint64_t whole = bytes < 16 ? 16 : (bytes + 7) & ~(uint64_t)7;
    if (PC_UNLIKELY(bytes > UINT32_MAX || whole > (uint64_t)(t->end - object)))
        pc_trap(t, PC_OUT_OF_MEMORY);
    t->top = object + whole;
    *(pc_head *)object = (pc_head){(uint32_t)whole, shape};
    return object;
}

// The caller fills every cell.
PC_INLINE void *pc_new_cells(pc_thread *t, int64_t count) {
    if (PC_UNLIKELY((uint64_t)count > UINT32_MAX)) pc_trap(t, PC_OUT_OF_MEMORY);
    return pc_allocate(t, sizeof(pc_head) + (uint64_t)count * sizeof(pc_value), PC_HAS_CELLS);
}

PC_INLINE void *pc_new_empty_cells(pc_thread *t, int64_t count) {
    void *object = pc_new_cells(t, count);
    memset(pc_at(object), 0, (size_t)count * sizeof(pc_value));
    return object;
}

PC_INLINE void *pc_cells_of(pc_thread *t, int64_t count, const pc_value *values) {
    void *object = pc_new_cells(t, count);
    for (int64_t i = 0; i < count; i++) pc_set_cell(pc_at(object) + i, values[i]);
    return object;
}

PC_INLINE pc_undo *pc_log(pc_thread *t, const void *object, void *address, int64_t bytes) {
    if (PC_UNLIKELY(((const pc_head *)object)->meta & PC_READ_ONLY)) pc_trap(t, PC_SHARED_WRITE);
    if (PC_UNLIKELY(t->log_top == t->log_end)) pc_trap(t, PC_OUT_OF_MEMORY);
    pc_undo *entry = t->log_top++;
    entry->address = address;
    entry->bytes = bytes;
    return entry;
}

PC_INLINE void pc_store(pc_thread *t, void *object, int64_t index, pc_value value) {
    pc_value *cell = pc_at(object) + index;
    if (!pc_is_young(t, object)) pc_set_cell(&pc_log(t, object, cell, 0)->old, *cell);
    pc_set_cell(cell, value);
}

PC_INLINE void pc_store_int(pc_thread *t, void *object, int64_t index, int64_t number) {
    pc_store(t, object, index, pc_of_int(PC_INT, number));
}

// Comes before a write to an array's data or to a pc_raw. A view has its parent's PC_READ_ONLY.
PC_INLINE void pc_will_write(pc_thread *t, const void *object, void *address, int64_t bytes) {
    if (PC_UNLIKELY(((const pc_head *)object)->meta & PC_READ_ONLY)) pc_trap(t, PC_SHARED_WRITE);
    if (pc_is_young(t, address) || bytes <= 0) return;
    if (bytes <= (int64_t)sizeof(pc_value)) {
        memcpy(&pc_log(t, object, address, bytes)->old, address, (size_t)bytes);
        return;
    }
    pc_raw *copy = pc_allocate(t, sizeof(pc_head) + (uint64_t)bytes, PC_IS_RAW);
    memcpy(copy->data, address, (size_t)bytes);
    pc_log(t, object, address, bytes)->old.p = copy->data;
}
