// A frame is its header and then these, each with an entry for every row, and unaligned:
//   a step only:  each column of the decisions, the rewards, the terminals and the truncations;
//   every frame:  the masks, the action masks and the observations.
// A step then has, for each row whose episode ended, its return and its length, and its final
// observation unless it terminated. Observations that are doubles are narrowed to floats.
#include "rl/tape.h"

#include <string.h>

enum { START, RESTART, STEP };

typedef struct {
    int64_t kind, size; // the size includes the header
} Header;

enum { ENDING_BYTES = sizeof(float) + sizeof(int32_t) };

// One of the batch's arrays, and the bytes that a row has in it.
typedef struct {
    char *array;
    size_t each;
} Field;

enum { REWARDS, TERMINALS, TRUNCATIONS, MASKS, ACTION_MASKS, OBSERVATIONS, FIELDS };

static size_t observation_bytes(const pf_spec *spec) {
    return (size_t)spec->features * (spec->obs_type == PF_BYTES ? 1 : sizeof(float));
}

static Field field_of(const pf_spec *spec, const pf_batch *batch, int index) {
    const Field fields[FIELDS] = {
        {(char *)batch->rewards, sizeof(float)},
        {(char *)batch->terminals, 1},
        {(char *)batch->truncations, 1},
        {(char *)batch->masks, 1},
        {(char *)batch->action_masks, pf_mask_columns(spec)},
        {batch->observations, observation_bytes(spec)},
    };
    return fields[index];
}

static int first_field(int64_t kind) { return kind == STEP ? REWARDS : MASKS; }

// The bytes of a row in a frame, up to a field.
static size_t row_bytes(const pf_spec *spec, int extras, int64_t kind, int until) {
    size_t bytes = kind == STEP ? (pf_action_columns(spec) + extras) * sizeof(float) : 0;
    for (int index = first_field(kind); index < until; index++)
        bytes += field_of(spec, &(pf_batch){0}, index).each;
    return bytes;
}

static int64_t all_rows(const pf_spec *spec) { return spec->num_envs * spec->agents; }

// The first row from `row` on whose episode ended, or `count`.
static int64_t next_ended(const void *terminals, const void *truncations, int64_t row,
                          int64_t count) {
    const uint8_t *first = terminals, *second = truncations;
    for (uint64_t a, b; row + 8 <= count; row += 8) {
        memcpy(&a, first + row, 8);
        memcpy(&b, second + row, 8);
        if (a | b) break;
    }
    while (row < count && !(first[row] | second[row])) row++;
    return row;
}

double pf_tape_bytes(const pf_spec *spec, int extras, int64_t rows, int steps) {
    const double ending = ENDING_BYTES + observation_bytes(spec);
    const double step = sizeof(Header) + rows * (row_bytes(spec, extras, STEP, FIELDS) + ending);
    return sizeof(Header) + (double)rows * row_bytes(spec, extras, START, FIELDS) + steps * step;
}

static char *put(char *out, const void *data, size_t bytes) {
    memcpy(out, data, bytes);
    return out + bytes;
}

static char *put_observations(const pf_spec *spec, char *out, const void *source, int64_t first,
                              int64_t count) {
    const size_t bytes = observation_bytes(spec);
    if (spec->obs_type != PF_DOUBLES)
        return put(out, (char *)source + first * bytes, count * bytes);
    const double *doubles = (const double *)source + first * spec->features;
    for (int64_t i = 0; i < count * spec->features; i++)
        out = put(out, &(float){(float)doubles[i]}, sizeof(float));
    return out;
}

static char *put_endings(const pf_recorder *recorder, pf_rows rows, char *out) {
    const pf_batch *batch = &recorder->batch;
    const int64_t end = rows.first + rows.count;
    for (int64_t row = rows.first;
         (row = next_ended(batch->terminals, batch->truncations, row, end)) < end; row++) {
        out = put(out, batch->episode_returns + row, sizeof(float));
        out = put(out, batch->episode_lengths + row, sizeof(int32_t));
        if (!batch->terminals[row])
            out = put_observations(&recorder->spec, out, batch->final_observations, row, 1);
    }
    return out;
}

static void write_frame(const pf_recorder *recorder, int region, int kind) {
    const pf_spec *spec = &recorder->spec;
    const pf_blank_tape tape = recorder->tapes[region];
    const pf_rows rows = pf_region_rows(spec, region);
    const uint64_t mark = atomic_load_explicit(tape.mark, memory_order_relaxed);
    char *const frame = tape.frames + (mark & ((1ull << PF_TAPE_SIZE_BITS) - 1));
    char *out = frame + sizeof(Header);
    for (int k = 0; kind == STEP && k < pf_action_columns(spec) + recorder->extras; k++) {
        const float *column = recorder->decisions + k * all_rows(spec);
        out = put(out, column + rows.first, rows.count * sizeof(float));
    }
    for (int index = first_field(kind); index < OBSERVATIONS; index++) {
        const Field field = field_of(spec, &recorder->batch, index);
        if (field.each)
            out = put(out, field.array + rows.first * field.each, rows.count * field.each);
    }
    out = put_observations(spec, out, recorder->batch.observations, rows.first, rows.count);
    if (kind == STEP) out = put_endings(recorder, rows, out);
    put(frame, &(Header){kind, out - frame}, sizeof(Header));
    const uint64_t more = ((uint64_t)(kind == STEP) << PF_TAPE_SIZE_BITS) + (out - frame);
    atomic_store_explicit(tape.mark, mark + more, memory_order_release);
}

static uint64_t write_starts(pf_buffer *self) {
    const pf_recorder *recorder = (pf_recorder *)self;
    for (int region = 0; region < recorder->spec.regions; region++)
        write_frame(recorder, region, recorder->is_restart ? RESTART : START);
    return recorder->noise_key;
}

static int has_room(pf_buffer *self, int region, int count) {
    (void)self, (void)region, (void)count;
    return 1;
}

static void keep_decision(pf_buffer *self, const pf_tile *tile, pf_decision decision) {
    const pf_recorder *recorder = (pf_recorder *)self;
    const int actions = pf_action_columns(&recorder->spec);
    for (int k = 0; k < actions + recorder->extras; k++) {
        const float *given = k < actions ? decision.actions[k] : decision.extras[k - actions];
        float *kept = recorder->decisions + k * all_rows(&recorder->spec);
        for (int i = 0; i < tile->count; i++) kept[tile->rows[i]] = given[i];
    }
}

// The collector reports a region's rewards once for each step, when all its results are in.
static void write_step(pf_buffer *self, int region, pf_rows rows, const float *rewards) {
    (void)rows, (void)rewards;
    write_frame((pf_recorder *)self, region, STEP);
}

void pf_recorder_init(pf_recorder *recorder, const pf_spec *spec, const pf_batch *batch, int extras,
                      pf_arena *arena) {
    const int64_t rows = all_rows(spec);
    *recorder = (pf_recorder){
        .buffer = {write_starts, has_room, keep_decision, write_step, NULL, NULL},
        .spec = *spec,
        .batch = *batch,
        .extras = extras,
    };
    recorder->decisions = pf_take(arena, rows, (pf_action_columns(spec) + extras) * sizeof(float));
    recorder->tapes = pf_take(arena, spec->regions, sizeof(pf_blank_tape));
    int32_t *open = recorder->buffer.open_index = pf_take(arena, rows, sizeof(int32_t));
    for (int64_t row = 0; open && row < rows; row++) open[row] = -1;
}

static pf_decision repeat_decision(pf_behaviour *self, const pf_tile *tile, const pf_noise *noise) {
    (void)noise;
    const pf_replayer *replayer = (pf_replayer *)self;
    const int actions = pf_action_columns(&replayer->spec), width = actions + replayer->extras;
    const int count = tile->count, is_run = tile->rows[count - 1] - tile->rows[0] == count - 1;
    pf_column *columns = replayer->columns + (size_t)tile->region * width;
    for (int k = 0; k < width; k++) {
        const float *kept = replayer->decisions + k * all_rows(&replayer->spec);
        if (is_run)
            memcpy(columns[k], kept + tile->rows[0], count * sizeof(float));
        else
            for (int i = 0; i < count; i++) columns[k][i] = kept[tile->rows[i]];
    }
    return (pf_decision){columns, columns + actions};
}

void pf_replayer_init(pf_replayer *replayer, const pf_spec *spec, int extras, int num_tapes,
                      pf_arena *arena) {
    const size_t width = pf_action_columns(spec) + extras;
    *replayer = (pf_replayer){
        .behaviour = {.act = repeat_decision},
        .spec = *spec,
        .extras = extras,
        .num_tapes = num_tapes,
    };
    replayer->decisions = pf_take(arena, all_rows(spec), width * sizeof(float));
    replayer->columns = pf_take(arena, spec->regions, width * sizeof(pf_column));
    replayer->places = pf_take(arena, spec->regions + num_tapes, sizeof(int64_t));
    replayer->tapes = pf_take(arena, num_tapes, sizeof(pf_tape));
}

static Header header_at(const pf_tape *tape, int64_t place) {
    Header header;
    memcpy(&header, tape->frames + place, sizeof header);
    return header;
}

// The size that a frame must have, given its flags; or more than `most` if it has no room for them.
static int64_t frame_size(const pf_replayer *replayer, const char *frame, int64_t kind,
                          int64_t rows, int64_t most) {
    const pf_spec *spec = &replayer->spec;
    int64_t size = sizeof(Header) + rows * row_bytes(spec, replayer->extras, kind, FIELDS);
    if (kind != STEP || size > most) return size;
    const char *terminals =
        frame + sizeof(Header) + rows * row_bytes(spec, replayer->extras, STEP, TERMINALS);
    for (int64_t row = 0; (row = next_ended(terminals, terminals + rows, row, rows)) < rows; row++)
        size += ENDING_BYTES + (terminals[row] ? 0 : observation_bytes(spec));
    return size;
}

// A tape may have come from another machine, and so from another version.
static int is_whole(const pf_replayer *replayer, const pf_tape *tape, int steps) {
    for (int64_t place = 0, left; (left = tape->size - place) > 0;) {
        if (left < (int64_t)sizeof(Header)) return 0;
        const Header header = header_at(tape, place);
        if (header.kind != RESTART && header.kind != (place ? STEP : START)) return 0;
        const int64_t size =
            frame_size(replayer, tape->frames + place, header.kind, tape->rows, left);
        if (header.size != size || size > left) return 0;
        steps -= header.kind == STEP;
        place += size;
    }
    return tape->size > 0 && steps == 0;
}

// A region's view of a tape.
typedef struct {
    const pf_replayer *replayer;
    pf_collector *collector;
    int region;
    const pf_tape *tape;
    int64_t *place;
    pf_rows rows; // that the two share
} Reader;

// Copies the shared rows of one of a frame's arrays, and returns where the next begins.
static const char *take(const Reader *reader, const char *in, void *array, size_t each) {
    const pf_rows rows = reader->rows;
    if (each) {
        memcpy((char *)array + rows.first * each,
               in + (rows.first - reader->tape->first_row) * each, rows.count * each);
    }
    return in + reader->tape->rows * each;
}

static void take_endings(const Reader *reader, const char *terminals, const char *in) {
    const pf_batch *batch = &reader->collector->batch;
    const size_t bytes = observation_bytes(&reader->replayer->spec);
    const int64_t count = reader->tape->rows;
    for (int64_t at = 0; (at = next_ended(terminals, terminals + count, at, count)) < count; at++) {
        const int64_t row = reader->tape->first_row + at;
        const size_t final = terminals[at] ? 0 : bytes;
        if (row >= reader->rows.first && row < reader->rows.first + reader->rows.count) {
            memcpy(batch->episode_returns + row, in, sizeof(float));
            memcpy(batch->episode_lengths + row, in + sizeof(float), sizeof(int32_t));
            memcpy((char *)batch->final_observations + row * bytes, in + ENDING_BYTES, final);
        }
        in += ENDING_BYTES + final;
    }
}

// Shows the next frame in the batch, and moves on.
static void read_frame(const Reader *reader) {
    const pf_spec *spec = &reader->replayer->spec;
    const Header header = header_at(reader->tape, *reader->place);
    const char *in = reader->tape->frames + *reader->place + sizeof header, *terminals = NULL;
    in += reader->tape->rows *
          row_bytes(spec, reader->replayer->extras, header.kind, first_field(header.kind));
    for (int index = first_field(header.kind); index < FIELDS; index++) {
        const Field field = field_of(spec, &reader->collector->batch, index);
        if (index == TERMINALS) terminals = in;
        in = take(reader, in, field.array, field.each);
    }
    if (terminals) take_endings(reader, terminals, in);
    *reader->place += header.size;
}

// Reads any starts, and then the decisions of the step that follows them, if one does.
static void read_decisions(const Reader *reader) {
    const pf_replayer *replayer = reader->replayer;
    const pf_tape *tape = reader->tape;
    while (*reader->place < tape->size) {
        const int64_t kind = header_at(tape, *reader->place).kind;
        if (kind == STEP) {
            const char *in = tape->frames + *reader->place + sizeof(Header);
            for (int k = 0; k < pf_action_columns(&replayer->spec) + replayer->extras; k++) {
                float *column = replayer->decisions + k * all_rows(&replayer->spec);
                in = take(reader, in, column, sizeof(float));
            }
            return;
        }
        if (kind == RESTART) { // a transition whose next observation is known is still good
            if (*reader->place) pf_collector_cut(reader->collector, reader->region, reader->rows);
            pf_collector_lose(reader->collector, reader->region, reader->rows);
        }
        read_frame(reader);
    }
}

typedef struct {
    const pf_replayer *replayer;
    pf_collector *collector;
    int steps;
} Job;

static void read_each_tape(const Job *job, int region, void (*read)(const Reader *)) {
    const pf_replayer *replayer = job->replayer;
    const pf_rows own = pf_region_rows(&replayer->spec, region);
    for (int index = 0; index < replayer->num_tapes; index++) {
        const pf_tape *tape = &replayer->tapes[index];
        const int64_t own_end = own.first + own.count, tape_end = tape->first_row + tape->rows;
        const int64_t first = own.first > tape->first_row ? own.first : tape->first_row;
        const int64_t count = (own_end < tape_end ? own_end : tape_end) - first;
        if (count <= 0) continue;
        int64_t *place = &replayer->places[region + index];
        read(&(Reader){replayer, job->collector, region, tape, place, {NULL, first, count}});
    }
}

static void replay_region(void *context, int region) {
    const Job *job = context;
    pf_collector *collector = job->collector;
    if (region >= collector->spec.regions) return;
    const pf_rows rows = pf_region_rows(&collector->spec, region);
    for (int step = 0; step < job->steps; step++) {
        read_each_tape(job, region, read_decisions);
        pf_collector_act(collector, region, rows, NULL);
        read_each_tape(job, region, read_frame);
        pf_collector_record(collector, region, rows);
    }
    read_each_tape(job, region, read_decisions); // a restart may follow the last step
    pf_collector_cut(collector, region, rows);
}

int pf_replay(pf_replayer *replayer, pf_collector *collector, pf_pool *pool, int steps) {
    int64_t rows = 0;
    for (int index = 0; index < replayer->num_tapes; index++) {
        const pf_tape *tape = &replayer->tapes[index];
        if (tape->first_row != rows || tape->rows < 1 || !is_whole(replayer, tape, steps)) return 0;
        rows += tape->rows;
    }
    if (rows != all_rows(&replayer->spec) || replayer->spec.obs_type == PF_DOUBLES) return 0;
    memset(replayer->places, 0, (replayer->spec.regions + replayer->num_tapes) * sizeof(int64_t));
    pf_pool_run(pool, replay_region, &(Job){replayer, collector, steps});
    return 1;
}
