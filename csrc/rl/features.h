// Turns an observation as the env gave it into a network's inputs, as PolicySpaces.encode does.
#pragma once

#include <stdint.h>

typedef struct {
    char kind; // NumPy's: 'f', 'i', or else unsigned
    int bytes; // of one value
    int64_t offset, size;
    const int64_t *starts, *counts; // [size] if its values are categories, to be one-hot; or null
    const void *origins;            // [size] to subtract: doubles for 'f', else int64_t; or null
} pf_field;

typedef struct {
    const pf_field *each;
    int64_t count, row_bytes;
} pf_fields;

void pf_encode(const pf_fields *fields, const char *observation, float *features);
