// Checks a caller's actions and converts them to the batch's type, in one pass.
#pragma once

#include <stdint.h>

#include "batch/action_types.h"
#include "batch/isa.h"

typedef struct {
    int type;               // of the batch's actions: PF_INT32, PF_FLOAT32 or PF_FLOAT64
    int width;              // values in a row
    int discrete;           // how many of them, at the front, are indices
    const int32_t *choices; // [discrete]
} pf_action_format;

// source, target: [rows][width], and may be the same memory. A row whose `live` byte is 0 is not
// checked and becomes zeros; `live` may be null. Returns 0 if an action is not valid, and `target`
// then holds nothing of use.
typedef int pf_write_actions_fn(const pf_action_format *format, const void *source, int source_type,
                                void *target, int64_t rows, const uint8_t *live);

extern pf_write_actions_fn PF_EVERY_ISA(pf_write_actions);

static inline pf_write_actions_fn *pf_select_write_actions(int isa) {
    return PF_FOR_ISA(pf_write_actions, isa);
}
