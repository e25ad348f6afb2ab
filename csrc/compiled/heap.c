#include "compiled/heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

// Only the pages that are touched take memory.
#define NURSERY_BYTES ((size_t)256 << 20)
#define LOG_BYTES ((size_t)64 << 20)

enum { MOST_NEAR_BYTES = 1024 };

typedef struct {
    char *start, *top, *end; // where objects are copied to
    const char *from;        // only those within `span` bytes of this are
    uintptr_t span;
    uint32_t most_bytes; // nor is a larger one, in a whole collection
    bool is_full;        // an object has been left where it was
} space;

bool pc_thread_open(pc_thread *t) {
    char *memory = mmap(NULL, NURSERY_BYTES + LOG_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return false;
    t->nursery = memory;
    t->end = memory + NURSERY_BYTES;
    t->log = (pc_undo *)t->end;
    t->log_end = t->log + LOG_BYTES / sizeof(pc_undo);
    pc_begin(t);
    return true;
}

void pc_thread_close(pc_thread *t) {
    if (t->nursery) munmap(t->nursery, NURSERY_BYTES + LOG_BYTES);
    t->nursery = NULL;
}

int pc_try(pc_thread *t, pc_entry *entry, const pc_heap *heap) {
    pc_begin(t);
    if (sigsetjmp(t->escape, 0)) return t->trap;
    entry(t, heap->root);
    return PC_NO_TRAP;
}

void pc_undo_all(pc_thread *t) {
    for (const pc_undo *entry = t->log_top; entry-- != t->log;) {
        const bool is_long = entry->bytes > (int64_t)sizeof(pc_value);
        memcpy(entry->address, is_long ? entry->old.p : &entry->old,
               entry->bytes ? (size_t)entry->bytes : sizeof(pc_value));
    }
    t->end = t->nursery + NURSERY_BYTES;
    t->depth = 0;
    pc_begin(t);
}

static inline int shape_of(const void *object) {
    return ((const pc_head *)object)->meta & PC_SHAPE_BITS;
}

static inline void copy_object(void *copy, const pc_head *head) {
    const uint32_t bytes = head->bytes;
    if (bytes > 128) {
        memcpy(copy, head, bytes);
    } else { // in whole words, as they were just written: wider loads would wait for those stores
        for (uint32_t i = 0; i < bytes / 8; i++)
            ((volatile uint64_t *)copy)[i] = ((const uint64_t *)head)[i];
    }
}

static inline void *moved(space *to, void *object, const bool is_whole) {
    pc_head *head = object;
    if (is_whole) {
        while (shape_of(head) == PC_HAS_MOVED) head = *(void **)(head + 1);
        if (head->meta & PC_PINNED || ((char *)head >= to->start && (char *)head < to->top))
            return head;
        if (head->bytes > to->most_bytes) {
            to->is_full = true;
            return head;
        }
    } else {
        if ((uintptr_t)object - (uintptr_t)to->from >= to->span) return object;
        if (shape_of(head) == PC_HAS_MOVED) return *(void **)(head + 1);
        if (head->bytes > to->end - to->top) {
            to->is_full = true;
            return object;
        }
    }
    char *copy = to->top;
    to->top += head->bytes;
    copy_object(copy, head);
    head->meta |= PC_HAS_MOVED;
    return *(void **)(head + 1) = copy;
}

static inline void scan(space *to, char *object, const bool is_whole) {
    for (; object < to->top; object += ((pc_head *)object)->bytes) {
        if (shape_of(object) == PC_HAS_CELLS) {
            pc_value *cell = pc_at(object);
            for (const pc_value *end = cell + pc_count(object); cell < end; cell++)
                if (PC_KIND(*cell) >= PC_TUPLE) cell->p = moved(to, cell->p, is_whole);
        } else if (shape_of(object) == PC_IS_ARRAY && ((pc_array *)object)->base) {
            pc_array *array = (pc_array *)object;
            const intptr_t offset = (intptr_t)array->data - (intptr_t)array->base;
            array->base = moved(to, array->base, is_whole);
            array->data = (char *)((intptr_t)array->base + offset);
        }
    }
}

static __attribute__((noinline)) void commit_all(pc_thread *t, pc_heap *heap) {
    space to = {.start = heap->start, .top = heap->top, .end = heap->end};
    to.from = t->nursery, to.span = t->top - t->nursery;
    for (const pc_undo *entry = t->log; entry != t->log_top; entry++) {
        pc_value *cell = entry->address;
        if (!entry->bytes && PC_KIND(*cell) >= PC_TUPLE) cell->p = moved(&to, cell->p, false);
    }
    scan(&to, heap->top, false);
    heap->top = to.top;
    if (to.is_full) pc_collect(t, heap);
}

// Whether it is new, and leads to no other object.
static inline bool is_new_leaf(const pc_thread *t, const void *object) {
    if (!pc_is_young(t, object)) return false;
    if (shape_of(object) == PC_IS_ARRAY) return ((const pc_array *)object)->base == object;
    if (shape_of(object) != PC_HAS_CELLS || pc_count(object) > 8) return false;
    for (int64_t i = 0; i < pc_count(object); i++)
        if (PC_KIND(pc_at(object)[i]) >= PC_TUPLE) return false;
    return true;
}

// Many envs replace one array or tuple in each step, and no other object. The new one can then lie
// where the last did, so that the heap never fills.
void pc_commit(pc_thread *t, pc_heap *heap) {
    pc_value *only = NULL;
    bool are_several = false;
    for (const pc_undo *entry = t->log; entry != t->log_top; entry++) {
        if (entry->bytes || PC_KIND(*(pc_value *)entry->address) < PC_TUPLE) continue;
        if ((are_several = only && only != entry->address)) break;
        only = entry->address;
    }
    if (!only) return;
    const bool is_sole = !are_several && is_new_leaf(t, only->p);
    if (is_sole && only == heap->keeper && ((pc_head *)only->p)->bytes == heap->sole->bytes) {
        const pc_array *made = only->p;
        copy_object(only->p = heap->sole, &made->head);
        if (shape_of(made) == PC_IS_ARRAY) {
            pc_array *array = only->p;
            array->base = array, array->data = (char *)array + (made->data - (const char *)made);
        }
        return;
    }
    heap->keeper = is_sole ? only : NULL;
    heap->sole = (pc_head *)heap->top;
    commit_all(t, heap);
}

static void *checked(void *memory) {
    if (memory) return memory;
    fputs("puffer: a compiled env ran out of memory\n", stderr);
    abort();
}

// Moves the pointers among some objects that have all been copied from `old`.
static void relocate(char *start, size_t bytes, const char *old) {
    const intptr_t shift = (intptr_t)start - (intptr_t)old;
    for (char *object = start; object < start + bytes; object += ((pc_head *)object)->bytes) {
        if (shape_of(object) == PC_HAS_CELLS) {
            pc_value *cell = pc_at(object);
            for (const pc_value *end = cell + pc_count(object); cell < end; cell++)
                if (PC_KIND(*cell) >= PC_TUPLE && (uintptr_t)cell->p - (uintptr_t)old < bytes)
                    cell->i += shift;
        } else if (shape_of(object) == PC_IS_ARRAY) {
            pc_array *array = (pc_array *)object;
            if ((uintptr_t)array->base - (uintptr_t)old >= bytes) continue;
            array->base = (pc_array *)((intptr_t)array->base + shift);
            array->data = (char *)((intptr_t)array->data + shift);
        }
    }
}

void pc_collect(pc_thread *t, pc_heap *heap) {
    // The free part of the nursery is warm in the cache, and nearly always large enough.
    const size_t most = (heap->top - heap->start) + (t->top - t->nursery);
    char *spare = most > (size_t)(t->end - t->top) / 16 ? checked(malloc(most)) : NULL;
    space to = {.start = spare ? spare : t->top, .most_bytes = MOST_NEAR_BYTES};
    to.top = to.start;
    moved(&to, pc_at(heap->roots)[0].p, true);
    scan(&to, to.start, true);
    const size_t near = to.top - to.start;
    to.most_bytes = UINT32_MAX;
    moved(&to, heap->roots, true);
    scan(&to, to.start + (to.is_full ? 0 : near), true);
    const size_t live = to.top - to.start, capacity = heap->end - heap->start;
    if (capacity < live + live / 2 + 256 || capacity > 4 * live + 4096) {
        const size_t wanted = 2 * live + 512;
        free(heap->start);
        heap->start = checked(malloc(wanted));
        heap->end = heap->start + wanted;
    }
    relocate(memcpy(heap->start, to.start, live), live, to.start);
    heap->roots = heap->start + near;
    heap->keeper = NULL;
    heap->root = pc_at(heap->roots)[0].p;
    heap->top = heap->start + live;
    free(spare);
}
