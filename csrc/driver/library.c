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
_Static_assert(sizeof(Params) == 4 * PF_COUNT(pf_params), "parameters are int, float or Size");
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
