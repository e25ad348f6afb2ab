// The infos of compiled steps, copied out of the envs' heaps until Python reads them.
#pragma once

#include "compiled/heap.h"
#include "compiled/row.h"

// The infos of one row's step.
typedef struct pc_report {
    struct pc_report *next;
    int64_t call, row; // these give their order
    pc_infos infos;
} pc_report;

typedef struct pc_chunk {
    struct pc_chunk *next;
    char *top, *end;
} pc_chunk;

// Reports, with the memory that they lie in.
typedef struct {
    pc_report *first, *last;
    pc_chunk *chunks;
    int64_t count;
} pc_reports;

// A deep copy. It traps at `site` if it meets an object.
pc_value pc_reports_keep(pc_reports *reports, pc_thread *t, int site, pc_value info);
void pc_reports_add(pc_reports *reports, pc_thread *t, int64_t call, int64_t row,
                    const pc_infos *infos);
void pc_reports_free(pc_reports *reports);
