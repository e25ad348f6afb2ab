// Python's values as compiled code holds them. src/puffer/compiler/model/kinds.py has the same
// kinds.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum pc_kind {
    PC_MISSING,  // an attribute that is not set, or an empty cell
    PC_KNOWN,    // None, a class, a function, a member of an enum: the variant says which
    PC_INT_ENUM, // as PC_KNOWN, with the member's number in `i`
    PC_BOOL,
    PC_INT,
    PC_NP_BOOL,
    PC_INT8,
    PC_INT16,
    PC_INT32,
    PC_INT64,
    PC_UINT8,
    PC_UINT16,
    PC_UINT32,
    PC_UINT64, // every integer is widened to `i`
    PC_FLOAT,
    PC_FLOAT32, // widened to `d`
    PC_FLOAT64,
    PC_STR, // `p` is a pc_text, here and in the next four
    PC_NP_STR,
    PC_STR_ENUM,
    PC_BYTES,
    PC_NP_BYTES,
    // From here on, `p` is an object that starts with a pc_head.
    PC_TUPLE = 32, // cells: the items
    PC_RECORD,     // cells: the parts of a range, a slice or a bound method
    PC_LIST,       // cells: length, storage
    PC_DEQUE, // cells: length, storage (a ring), maxlen (an int or None), the first item's place
    PC_DICT,  // cells: length, storage (key, value, ... in order), index (raw, or missing), factory
    PC_SET,   // cells: length, storage (hash, key, ... as in CPython's table), fill, finger
    PC_OBJECT,  // cells: the fields that its node stores
    PC_STORAGE, // cells: a container's items; those that are not in use are missing
    PC_ARRAY,   // a pc_array
    PC_RAW,     // a pc_raw: a random generator's state, or a dict's index
};

// A tag is a kind, plus 256 times a variant that the program numbers.
typedef struct {
    uint64_t tag;
    union {
        int64_t i;
        double d;
        void *p;
    };
} pc_value;

#define PC_KIND(value) ((value).tag & 0xff)
#define PC_DIMENSIONS(array_tag) ((int)((array_tag) >> 8 & 0xff))
#define PC_ELEMENT_BYTES(array_tag) ((int)((array_tag) >> 16 & 0xff))
#define PC_NONE_TAG PC_KNOWN // None is variant 0

// Texts are interned and never freed, so equal ones have one address.
typedef struct {
    int64_t hash;   // Python's, in this process
    int32_t bytes;  // of `data`, without the zero that ends it
    int32_t length; // in characters
    char data[];    // UTF-8 for a str
} pc_text;

enum pc_shape { PC_HAS_CELLS, PC_IS_ARRAY, PC_IS_RAW, PC_HAS_MOVED };
enum {
    PC_SHAPE_BITS = 3,
    PC_PINNED = 4,    // it is in no env's heap, so the collector leaves it alone
    PC_READ_ONLY = 8, // a write to it is left to Python
    PC_ORIGIN_SHIFT = 8,
};

// Objects are aligned to 8 bytes and take 16 or more, which leaves room for a forwarding address.
typedef struct {
    uint32_t bytes; // with the head
    uint32_t meta;  // shape, flags, and which of the twin's objects it stands for (0: a new one)
} pc_head;

typedef struct {
    pc_head head;
    pc_value at[];
} pc_cells;

typedef struct {
    pc_head head;
    char data[];
} pc_raw;

// An element of an array of strings is the address of a pc_text.
typedef struct pc_array {
    pc_head head;
    char *data;
    struct pc_array *base; // has the data after its `dims`: itself or another; null if NumPy has it
    int64_t dims[];        // the shape, and then the strides in bytes
} pc_array;

enum { PC_LENGTH, PC_ITEMS }; // the first cells of every container
enum { PC_MAXLEN = 2, PC_FIRST };
enum { PC_INDEX = 2, PC_FACTORY };
enum { PC_FILL = 2, PC_FINGER };
// In a set's table, a free place has a missing key and the hash 0, and a deleted one the hash -1.

#define PC_INLINE static inline __attribute__((always_inline, unused))
#define PC_OUTLINE static __attribute__((noinline, unused))
#define PC_EXPORT __attribute__((visibility("default")))
#define PC_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

PC_INLINE pc_value pc_of_int(uint64_t tag, int64_t i) { return (pc_value){.tag = tag, .i = i}; }
PC_INLINE pc_value pc_of_float(uint64_t tag, double d) { return (pc_value){.tag = tag, .d = d}; }
PC_INLINE pc_value pc_of_pointer(uint64_t tag, void *p) { return (pc_value){.tag = tag, .p = p}; }

// In two halves: one wide load of a cell that was just written would wait for both stores.
PC_INLINE void pc_set_cell(pc_value *cell, pc_value value) {
    cell->tag = value.tag, cell->i = value.i;
}

PC_INLINE pc_value *pc_at(const void *object) { return ((pc_cells *)object)->at; }
PC_INLINE int64_t pc_count(const void *cells) { return (((const pc_head *)cells)->bytes - 8) / 16; }
PC_INLINE int64_t pc_length(const void *container) { return pc_at(container)[PC_LENGTH].i; }
PC_INLINE void *pc_storage(const void *container) { return pc_at(container)[PC_ITEMS].p; }
