// An env's own heap, and how a call's work is kept or undone.
#pragma once

#include "compiled/thread.h"

typedef struct {
    char *start, *top, *end;
    // Cells: the root, and then each of the twin's objects that compiled code may change.
    // They lie just after all that the root reaches by way of small objects.
    void *roots;
    void *root; // a copy of the first, which spares each step a cache miss
    // The only cell that has led to `sole` since that was committed; or null.
    const pc_value *keeper;
    pc_head *sole;
} pc_heap;

// Reserves address space for a thread. False if there is none.
bool pc_thread_open(pc_thread *t);
void pc_thread_close(pc_thread *t);

// Comes before each call.
PC_INLINE void pc_begin(pc_thread *t) {
    t->top = t->nursery;
    t->log_top = t->log;
    t->fuel = PC_FUEL;
    t->logged_generator = t->logged_simulation = NULL;
}

// Runs an entry, and returns its trap. The caller then commits or undoes it.
int pc_try(pc_thread *t, pc_entry *entry, const pc_heap *heap);
void pc_undo_all(pc_thread *t);
// Either of these aborts the process if it is out of memory, as objects have begun to move.
void pc_commit(pc_thread *t, pc_heap *heap);
// Gives a heap all that its `roots` reach, from wherever that is.
void pc_collect(pc_thread *t, pc_heap *heap);
