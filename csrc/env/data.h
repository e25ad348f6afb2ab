// Read-only arrays that the user gives at run time, and that all the envs of a batch share.
//
// ENV_DATA(D) is a list of D(type, name, need, low, high, "help", sizes...). The type is float, int
// or uint8_t, and the need is PF_REQUIRED or PF_OPTIONAL. Each of one to four sizes is PF_ANY, or
// an expression that may use `params`. An entry gives `params->name.shape`, which is all zeros if
// the array was left out, and `name_at(params, i, ...)`, which reads one value.
#pragma once

#include "types.h"

#define PF_OPTIONAL 0
#define PF_REQUIRED 1
#define PF_ANY (-1)

typedef struct {
    const void *pf_values; // never null: an array that was left out points at a zero
    int shape[4];
} pf_data;

// An index past either end reads that end.
ENV_FN int pf_data_offset(const pf_data *data, int axis, int outer, int index) {
    int last = data->shape[axis] - 1, inside = index < last ? index : last;
    return outer * data->shape[axis] + (inside > 0 ? inside : 0);
}

#define PF_INDICES_1 int i
#define PF_INDICES_2 int i, int j
#define PF_INDICES_3 int i, int j, int k
#define PF_INDICES_4 int i, int j, int k, int l
#define PF_OFFSET_1(data) pf_data_offset(data, 0, 0, i)
#define PF_OFFSET_2(data) pf_data_offset(data, 1, PF_OFFSET_1(data), j)
#define PF_OFFSET_3(data) pf_data_offset(data, 2, PF_OFFSET_2(data), k)
#define PF_OFFSET_4(data) pf_data_offset(data, 3, PF_OFFSET_3(data), l)

// The macro `name`_1 to `name`_4, by how many sizes there are.
#define PF_BY_RANK_(name, a, b, c, d, rank, ...) name##_##rank
#define PF_BY_RANK(name, ...) PF_BY_RANK_(name, __VA_ARGS__, 4, 3, 2, 1, 0)

#define PF_DATA_FIELD(type, name, ...) pf_data name;
#define PF_DATA_READER(type, name, need, low, high, help, ...)                         \
    ENV_FN type name##_at(const Params *params, PF_BY_RANK(PF_INDICES, __VA_ARGS__)) { \
        const type *values = (const type *)params->name.pf_values;                     \
        return values[PF_BY_RANK(PF_OFFSET, __VA_ARGS__)(&params->name)];              \
    }
