#include "compiled/reports.h"

#include <stdlib.h>

enum { CHUNK_BYTES = 48 << 10, MOST_INFO_DEPTH = 12 };

static __attribute__((noinline)) pc_chunk *new_chunk(pc_reports *reports, pc_thread *t,
                                                     size_t bytes) {
    const size_t size = sizeof(pc_chunk) + (bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES);
    pc_chunk *chunk = malloc(size);
    if (!chunk) pc_trap(t, PC_OUT_OF_MEMORY);
    *chunk = (pc_chunk){reports->chunks, (char *)(chunk + 1), (char *)chunk + size};
    return reports->chunks = chunk;
}

PC_INLINE void *reserve(pc_reports *reports, pc_thread *t, size_t bytes) {
    pc_chunk *chunk = reports->chunks;
    if (!chunk || bytes > (size_t)(chunk->end - chunk->top)) chunk = new_chunk(reports, t, bytes);
    chunk->top += bytes;
    return chunk->top - bytes;
}

static char *gather(char *to, const char *from, const int64_t *shape, const int64_t *strides,
                    int dimensions, int width) {
    if (!dimensions) return (char *)memcpy(to, from, width) + width;
    if (dimensions == 1 && *strides == width)
        return (char *)memcpy(to, from, *shape * width) + *shape * width;
    for (int64_t i = 0; i < *shape; i++)
        to = gather(to, from + i * *strides, shape + 1, strides + 1, dimensions - 1, width);
    return to;
}

static pc_array *array_copy(pc_reports *reports, pc_thread *t, const pc_array *array,
                            int dimensions, int width) {
    int64_t bytes = width;
    for (int i = 0; i < dimensions; i++) bytes *= array->dims[i];
    pc_array *copy = reserve(reports, t, sizeof *copy + 16 * dimensions + ((bytes + 7) & ~7));
    *copy = (pc_array){{0, PC_IS_ARRAY}, (char *)(copy->dims + 2 * dimensions), copy};
    for (int64_t i = dimensions - 1, stride = width; i >= 0; stride *= array->dims[i--])
        copy->dims[i] = array->dims[i], copy->dims[dimensions + i] = stride;
    gather(copy->data, array->data, array->dims, array->dims + dimensions, dimensions, width);
    return copy;
}

static void *copy_of(pc_reports *reports, pc_thread *t, int site, pc_value value, int depth) {
    if (PC_KIND(value) == PC_ARRAY)
        return array_copy(reports, t, value.p, PC_DIMENSIONS(value.tag),
                          PC_ELEMENT_BYTES(value.tag));
    if (PC_KIND(value) == PC_OBJECT || PC_KIND(value) == PC_RAW || depth > 2 * MOST_INFO_DEPTH)
        pc_trap(t, site);
    const int64_t count = pc_count(value.p);
    pc_cells *copy = reserve(reports, t, sizeof(pc_head) + count * sizeof(pc_value));
    copy->head = (pc_head){((pc_head *)value.p)->bytes, PC_HAS_CELLS};
    for (int64_t i = 0; i < count; i++) {
        const volatile pc_value *source = pc_at(value.p) + i; // read in halves, as it was written
        pc_value cell = pc_of_int(source->tag, source->i);
        if (PC_KIND(cell) >= PC_TUPLE) // a raw one is a dict's index
            cell.p = cell.tag == PC_RAW ? NULL : copy_of(reports, t, site, cell, depth + 1);
        pc_set_cell(copy->at + i, cell);
    }
    return copy;
}

pc_value pc_reports_keep(pc_reports *reports, pc_thread *t, int site, pc_value info) {
    return pc_of_pointer(info.tag, copy_of(reports, t, site, info, 0));
}

void pc_reports_add(pc_reports *reports, pc_thread *t, int64_t call, int64_t row,
                    const pc_infos *infos) {
    pc_report *report = reserve(reports, t, sizeof *report);
    const volatile pc_infos *given = infos;
    *report = (pc_report){.call = call, .row = row};
    report->infos.info = pc_of_int(given->info.tag, given->info.i);
    report->infos.final_info = pc_of_int(given->final_info.tag, given->final_info.i);
    *(reports->last ? &reports->last->next : &reports->first) = report;
    reports->last = report;
    reports->count++;
}

void pc_reports_free(pc_reports *reports) {
    for (pc_chunk *chunk = reports->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    *reports = (pc_reports){0};
}
