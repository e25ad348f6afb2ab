// An env's library. The compiler includes the env's header first (-include), and compiles this
// once for each instruction set. -DPF_FORCE_RECORDS builds a Lanes env as Records.
#include "batch/isa.h"
#include "driver/library.h"
#include "driver/record_layout.h"

#if ENV_LAYOUT == LANES && !defined(PF_FORCE_RECORDS)
#include "driver/lanes_cpu.h"
#else
#include "driver/records_cpu.h"
#endif

#define PF_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PF_PARAM_ENTRY(type, name, value, low, high, help) \
    {#type, #name, (double)(value), (double)(low), (double)(high), help},

static const pf_param pf_params[] = {
    {"int", "max_steps", ENV_MAX_STEPS, 1, INT32_MAX, "steps after which an episode is truncated"},
    ENV_PARAMS(PF_PARAM_ENTRY)};

#define PF_RANK_1 1
#define PF_RANK_2 2
#define PF_RANK_3 3
#define PF_RANK_4 4
#define PF_DATA_ENTRY(type, name, need, low, high, help, ...) \
    {#type, #name, need, PF_BY_RANK(PF_RANK, __VA_ARGS__), (double)(low), (double)(high), help},
#define PF_DATA_SHAPE(type, name, need, low, high, help, ...) {__VA_ARGS__},
#define PF_METRIC_ENTRY(name, help) {#name, help},
#ifndef ENV_DATA
#define ENV_DATA(D)
#endif
#ifndef ENV_METRICS
#define ENV_METRICS(M)
#endif

// Each has a spare entry, so that it is never empty.
static const pf_data_entry pf_data_entries[] = {ENV_DATA(PF_DATA_ENTRY){0}};
static const pf_metric pf_metrics[] = {ENV_METRICS(PF_METRIC_ENTRY){0}};
enum { PF_NUM_DATA = PF_COUNT(pf_data_entries) - 1, PF_NUM_METRICS = PF_COUNT(pf_metrics) - 1 };

_Static_assert(sizeof(Params) ==
                   (PF_NUM_DATA > 0 ? (PF_PARAM_WORDS + 1) / 2 * 8 : 4 * PF_PARAM_WORDS) +
                       PF_NUM_DATA * sizeof(pf_data),
               "parameters are int, float or Size, and ENV_DATA needs DECLARE_PARAMS_AND_DATA()");
_Static_assert(PF_NUM_DATA <= (int)PF_MAX_DATA, "ENV_DATA has at most 16 entries");
_Static_assert(PF_NUM_METRICS <= (int)PF_MAX_METRICS, "ENV_METRICS has at most 48 entries");
_Static_assert(_Alignof(State) <= 8, "State needs an alignment above 8 bytes");

static void pf_describe(const void *settings, pf_shape *shape) {
    const Params *params = settings;
    const int obs_shape[] = {ENV_OBS_SHAPE}, choices[] = {PF_CHOICES};
    _Static_assert(PF_COUNT(obs_shape) <= PF_MAX_OBS_DIMS, "ENV_OBS_SHAPE has too many entries");
    _Static_assert(PF_COUNT(choices) <= PF_MAX_DISCRETE, "ENV_MULTI_ACTIONS has too many entries");
    *shape = (pf_shape){
        .agents = PF_AGENTS,
        .obs_dims = PF_COUNT(obs_shape),
        .obs_is_bytes = sizeof(pf_obs) == 1,
        .discrete = pf_discrete(params),
        .continuous = PF_CONTINUOUS,
#ifdef ENV_HAS_LEGAL
        .has_action_masks = 1,
#endif
        .block_envs = PF_BLOCK_ENVS,
        .block_bytes = pf_block_bytes(params),
        .record_bytes = pf_record_bytes(params),
        .state_offset = pf_state_offset(params),
        .spare_bytes = (int64_t)(ENV_STATE_BYTES) - (int64_t)sizeof(State),
    };
    pf_copy(shape->obs_shape, obs_shape, sizeof obs_shape);
    pf_copy(shape->choices, choices, sizeof choices);
    const int data_shapes[][4] = {ENV_DATA(PF_DATA_SHAPE){0}};
    pf_copy(shape->data_shapes, data_shapes, PF_NUM_DATA * sizeof data_shapes[0]);
}

static void pf_ranges(const void *settings, float *observation, float *action) {
    const Params *params = settings;
    for (int i = 0; i < PF_OBS_SIZE; i++) ((Range *)observation)[i] = observation_range(params, i);
#ifdef ENV_CONTINUOUS
    for (int i = 0; i < PF_CONTINUOUS; i++) ((Range *)action)[i] = action_range(params, i);
#endif
}

__attribute__((visibility("default"))) const pf_env PF_THIS_ISA(pf_env) = {
    .fingerprint = PF_FINGERPRINT,
    .num_params = PF_COUNT(pf_params),
    .params = pf_params,
    .num_data = PF_NUM_DATA,
    .data = pf_data_entries,
    .num_metrics = PF_NUM_METRICS,
    .metrics = pf_metrics,
    .describe = pf_describe,
    .ranges = pf_ranges,
    .reset = pf_reset_envs,
    .step = pf_step_envs,
};

// Pictures are not worth a build for each instruction set.
#define PF_DRAWS_baseline 1
#if defined(ENV_HAS_DRAW) && PF_THIS_ISA(PF_DRAWS)
#include "driver/picture_cpu.h"
#endif
