// The Lanes layout: tiles of 64 envs with one array for each 4-byte word of State. One loop steps
// a tile's lanes and vectorises; the few whose episode ended are gathered and reset together.
#pragma once

#include "driver/rules.h"

#define PF_BLOCK_ENVS 64
#define PF_WORDS ((int)(sizeof(State) / 4))
_Static_assert(sizeof(State) % 4 == 0, "a Lanes env's State is made of 4-byte fields");

typedef struct {
    uint32_t words[PF_WORDS][PF_BLOCK_ENVS];
    int steps[PF_BLOCK_ENVS];
    float returns[PF_BLOCK_ENVS];
    pf_stream streams[PF_BLOCK_ENVS]; // side by side, as most envs draw only when they reset
} pf_tile;

ENV_FN int64_t pf_block_bytes(const Params *params) { return sizeof(pf_tile); }

ENV_FN void pf_load_lane(State *state, const pf_tile *tile, int lane) {
    PF_UNROLLED
    for (int word = 0; word < PF_WORDS; word++)
        pf_copy((uint8_t *)state + 4 * word, &tile->words[word][lane], 4);
}

ENV_FN void pf_store_lane(const State *state, pf_tile *tile, int lane) {
    PF_UNROLLED
    for (int word = 0; word < PF_WORDS; word++)
        pf_copy(&tile->words[word][lane], (const uint8_t *)state + 4 * word, 4);
}

ENV_FN void pf_present_lane(const State *state, const Params *params, const pf_batch *batch,
                            int64_t env) {
    pf_observe(state, params, 0, batch->observations, env);
    pf_legal(state, params, 0, batch, env);
}

ENV_FN void pf_restart_lane(pf_tile *tile, int lane, const Params *params, const pf_batch *batch,
                            int64_t env) {
    State state;
    pf_fill(&state, 0, sizeof state);
    Rng rng = tile->streams[lane].rng;
    reset(&state, params, &rng);
    tile->streams[lane].rng = rng;
    tile->steps[lane] = 0;
    tile->returns[lane] = 0.0f;
    pf_store_lane(&state, tile, lane);
    pf_present_lane(&state, params, batch, env);
}

static void pf_reset_envs(const pf_world *world, int64_t num_envs, const uint64_t *seeds,
                          const uint8_t *mask) {
    for (int64_t env = 0; env < num_envs; env++) {
        if (mask && !mask[env]) continue;
        const Params settings = pf_params_of(world, env, PF_BLOCK_ENVS), *params = &settings;
        pf_tile *tile = (pf_tile *)world->state + env / PF_BLOCK_ENVS;
        int lane = env % PF_BLOCK_ENVS;
        if (pf_needs_reset(&tile->streams[lane], tile->steps[lane], seeds, env))
            pf_restart_lane(tile, lane, params, &world->batch, env);
        pf_report_no_step(params, &world->batch, env, true);
        world->batch.masks[env] = 1;
    }
}

// A lane's two flags. The narrower this type, the more vectors of lanes the compiler steps side by
// side, which hides the latency of each one's long chain of arithmetic: two for 16 bits, and four
// for 8, which only a small env has the registers for.
#define PF_IS_SMALL (PF_WORDS <= 4 && PF_OBS_SIZE <= 4)
typedef __typeof__(__builtin_choose_expr(PF_IS_SMALL, (uint8_t)0, (uint16_t)0)) pf_ending;
enum { PF_TERMINATED = 1, PF_TRUNCATED = PF_IS_SMALL ? 2 : 256 };

// Observations are transposed a word at a time, unless they are bytes that do not fill whole words.
typedef __typeof__(__builtin_choose_expr(sizeof(pf_obs) == 1 && PF_OBS_SIZE % 4 == 0, (uint32_t)0,
                                         (pf_obs)0)) pf_feature;
#define PF_FEATURES ((int)(PF_OBS_SIZE * sizeof(pf_obs) / sizeof(pf_feature)))

// A macro, because a function's pointers would lose their `restrict`.
#define PF_PLAY_LANE(params)                                                                  \
    State state;                                                                              \
    Outcome outcome;                                                                          \
    pf_feature obs[PF_FEATURES];                                                              \
    pf_load_lane(&state, tile, lane);                                                         \
    Rng *stored = &streams[lane].rng;                                                         \
    Rng rng = {stored->key0, stored->key1, stored->counter};                                  \
    bool terminated =                                                                         \
        pf_play(&state, params, actions + lane * pf_action_width(params), &outcome, &rng);    \
    stored->key1 = rng.key1;                                                                  \
    stored->counter = rng.counter;                                                            \
    pf_store_lane(&state, tile, lane);                                                        \
                                                                                              \
    int steps = ++tile->steps[lane];                                                          \
    tile->returns[lane] += outcome.reward;                                                    \
    rewards[lane] = outcome.reward;                                                           \
    endings[lane] =                                                                           \
        (terminated ? PF_TERMINATED : 0) | (steps >= (params)->max_steps ? PF_TRUNCATED : 0); \
    pf_observe(&state, params, 0, obs, 0);                                                    \
    PF_UNROLLED                                                                               \
    for (int i = 0; i < PF_FEATURES; i++) features[i][lane] = obs[i]

// `streams` are the tile's. Without a pointer of their own, clang fears that they overlap the rest.
ENV_FN void pf_play_lanes(pf_tile *restrict tile, pf_stream *restrict streams, int lanes,
                          const Params *restrict params, const pf_action *restrict actions,
                          float *restrict rewards, pf_ending *restrict endings,
                          pf_feature (*restrict features)[PF_BLOCK_ENVS]) {
    for (int lane = 0; lane < lanes; lane++) { // the hot loop
        PF_PLAY_LANE(params);
    }
}

// The same for envs with parameters of their own. `own` is the tile's block of those.
static __attribute__((noinline)) void
pf_play_unlike_lanes(pf_tile *restrict tile, pf_stream *restrict streams, int lanes,
                     const Params *shared, const uint32_t *restrict own,
                     const pf_action *restrict actions, float *restrict rewards,
                     pf_ending *restrict endings, pf_feature (*restrict features)[PF_BLOCK_ENVS]) {
    const Params common = *shared;
    for (int lane = 0; lane < lanes; lane++) {
        Params settings = common;
        pf_load_params(&settings, own + lane, PF_BLOCK_ENVS);
        PF_PLAY_LANE(&settings);
    }
}

// A bit for each of 64 bytes that are 0 or 1. Intel's CPUs stall on reading words out of a wide
// vector that was just stored, so x86-64 reads whole vectors.
ENV_FN uint64_t pf_lane_bits(const uint8_t *flags) {
    uint64_t bits = 0;
#if defined(__x86_64__)
#if defined(__AVX512BW__)
#define PF_BYTES 64
#define PF_SIGNS(bytes) __builtin_ia32_cvtb2mask512(bytes)
#elif defined(__AVX2__)
#define PF_BYTES 32
#define PF_SIGNS(bytes) (uint32_t)__builtin_ia32_pmovmskb256(bytes)
#else
#define PF_BYTES 16
#define PF_SIGNS(bytes) __builtin_ia32_pmovmskb128(bytes)
#endif
    for (int i = 0; i < 64; i += PF_BYTES) {
        char bytes __attribute__((vector_size(PF_BYTES)));
        pf_copy(&bytes, flags + i, PF_BYTES);
        bits |= (uint64_t)PF_SIGNS(-bytes) << i;
    }
#else
    for (int i = 0; i < 64; i += 8) { // the product gathers 8 bits in its top byte
        uint64_t eight;
        pf_copy(&eight, flags + i, 8);
        bits |= (eight * 0x0102040810204080ull >> 56) << i;
    }
#endif
    return bits;
}

// Steps envs `first` to `first + lanes - 1`, and returns a bit for each whose episode ended.
// `unlike` is a constant: null, or the world if its envs have parameters of their own.
ENV_FN uint64_t pf_step_tile(pf_tile *tile, int lanes, const Params *params, const pf_batch *batch,
                             int64_t first, const pf_world *unlike) {
    _Alignas(64) pf_ending endings[PF_BLOCK_ENVS];
    _Alignas(64) uint8_t ended[PF_BLOCK_ENVS] = {0};
    _Alignas(64) pf_feature features[PF_FEATURES][PF_BLOCK_ENVS];
    const pf_action *actions = (const pf_action *)batch->actions + first * pf_action_width(params);
    if (unlike)
        pf_play_unlike_lanes(tile, tile->streams, lanes, params,
                             (const uint32_t *)unlike->own_params + first * PF_PARAM_WORDS, actions,
                             batch->rewards + first, endings, features);
    else
        pf_play_lanes(tile, tile->streams, lanes, params, actions, batch->rewards + first, endings,
                      features);

    pf_feature *restrict rows = (pf_feature *)batch->observations + first * PF_FEATURES;
    for (int lane = 0; lane < lanes; lane++) {
        PF_UNROLLED
        for (int i = 0; i < PF_FEATURES; i++) rows[lane * PF_FEATURES + i] = features[i][lane];
    }
    uint8_t terminals[PF_BLOCK_ENVS], truncations[PF_BLOCK_ENVS];
    for (int lane = 0; lane < lanes; lane++) {
        terminals[lane] = endings[lane] & PF_TERMINATED;
        truncations[lane] = (uint8_t)(endings[lane] / PF_TRUNCATED);
        ended[lane] = terminals[lane] | truncations[lane];
    }
    pf_copy(batch->terminals + first, terminals, lanes);
    pf_copy(batch->truncations + first, truncations, lanes);
    pf_copy(batch->env_resets + first, ended, lanes);
    pf_fill(batch->masks + first, 1, lanes);
#ifdef ENV_HAS_LEGAL
    for (int lane = 0; lane < lanes; lane++) {
        const Params settings =
            unlike ? pf_params_of(unlike, first + lane, PF_BLOCK_ENVS) : *params;
        State state;
        pf_load_lane(&state, tile, lane);
        pf_legal(&state, &settings, 0, batch, first + lane);
    }
#endif
    return pf_lane_bits(ended);
}

// Puts the held lanes back as they were `before` the step, and returns a bit for each.
static uint64_t pf_undo_held(pf_tile *tile, const pf_tile *before, int lanes, const pf_world *world,
                             int64_t first, const uint8_t *hold) {
    const pf_batch *batch = &world->batch;
    uint64_t held = 0;
    for (int lane = 0; lane < lanes; lane++) {
        if (!hold[first + lane]) continue;
        const Params settings = pf_params_of(world, first + lane, PF_BLOCK_ENVS),
                     *params = &settings;
        State state;
        pf_load_lane(&state, before, lane);
        pf_store_lane(&state, tile, lane);
        tile->steps[lane] = before->steps[lane];
        tile->returns[lane] = before->returns[lane];
        tile->streams[lane] = before->streams[lane];
        pf_present_lane(&state, params, batch, first + lane);
        pf_report_no_step(params, batch, first + lane, false);
        held |= 1ull << lane;
    }
    return held;
}

// Envs whose episode has ended. They wait here so that their resets can share vectors.
typedef struct {
    int count;
    int offsets[2 * PF_BLOCK_ENVS]; // from the first env of the range being stepped
} pf_queue;

// How many lanes ended cannot be predicted, so this takes 8 at a time, real or not, with no branch.
ENV_FN void pf_enqueue(pf_queue *queue, int offset, uint64_t lanes) {
    int *next = queue->offsets + queue->count;
    queue->count += __builtin_popcountll(lanes);
    for (; lanes; next += 8) {
        PF_UNROLLED
        for (int i = 0; i < 8; i++, lanes &= lanes - 1)
            next[i] = offset + __builtin_ctzll(lanes | 1ull << 63);
    }
}

ENV_FN void pf_record_end(const pf_tile *tile, int lane, const Params *params,
                          const pf_batch *batch, int64_t env) {
    pf_copy((pf_feature *)batch->final_observations + env * PF_FEATURES,
            (pf_feature *)batch->observations + env * PF_FEATURES,
            PF_FEATURES * sizeof(pf_feature));
    batch->episode_returns[env] = tile->returns[lane];
    batch->episode_lengths[env] = tile->steps[lane];
#ifdef ENV_METRICS
    State state;
    pf_load_lane(&state, tile, lane);
    pf_measure(&state, params, batch, env);
#endif
}

// The step of envs with parameters of their own. They restart one at a time. It stands apart, so
// that envs which share theirs pay nothing for it.
static __attribute__((noinline, nonnull(1))) void
pf_step_unlike(const pf_world *world, int64_t first, int64_t last, const uint8_t *hold) {
    const pf_batch batch = world->batch;
    for (; first < last; first += PF_BLOCK_ENVS) {
        pf_tile before, *tile = (pf_tile *)world->state + first / PF_BLOCK_ENVS;
        if (hold) before = *tile;
        int lanes = last - first < PF_BLOCK_ENVS ? (int)(last - first) : PF_BLOCK_ENVS;
        uint64_t ended =
            pf_step_tile(tile, lanes, (const Params *)world->params, &batch, first, world);
        if (hold) ended &= ~pf_undo_held(tile, &before, lanes, world, first, hold);
        for (; ended; ended &= ended - 1) {
            int lane = __builtin_ctzll(ended);
            const Params settings = pf_params_of(world, first + lane, PF_BLOCK_ENVS);
            pf_record_end(tile, lane, &settings, &batch, first + lane);
            pf_restart_lane(tile, lane, &settings, &batch, first + lane);
            tile->streams[lane].restarted_itself = 1;
        }
    }
}

enum { PF_GROUP = 16 }; // envs that restart together: one vector of the widest kind

// Records the ends of `count` episodes, at most PF_GROUP, and starts the next ones.
ENV_FN void pf_restart_group(const int *offsets, int count, pf_tile *tiles, const Params *params,
                             const pf_batch *batch, int64_t first) {
    _Alignas(64) uint32_t key0[PF_GROUP], key1[PF_GROUP], counter[PF_GROUP];
    _Alignas(64) uint32_t words[PF_WORDS][PF_GROUP];
    _Alignas(64) pf_feature features[PF_FEATURES][PF_GROUP];
    for (int i = 0; i < PF_GROUP; i++) {
        unsigned offset = offsets[i < count ? i : 0];
        const Rng *rng = &tiles[offset / PF_BLOCK_ENVS].streams[offset % PF_BLOCK_ENVS].rng;
        key0[i] = rng->key0, key1[i] = rng->key1, counter[i] = rng->counter;
    }
#pragma GCC unroll 1 // unrolled first, it would not vectorise
    for (int i = 0; i < PF_GROUP; i++) {
        State state;
        pf_feature obs[PF_FEATURES];
        Rng rng = {key0[i], key1[i], counter[i]};
        PF_UNROLLED
        for (int word = 0; word < PF_WORDS; word++) pf_fill((uint8_t *)&state + 4 * word, 0, 4);
        reset(&state, params, &rng);
        key1[i] = rng.key1, counter[i] = rng.counter;
        PF_UNROLLED
        for (int word = 0; word < PF_WORDS; word++)
            pf_copy(&words[word][i], (const uint8_t *)&state + 4 * word, 4);
        pf_observe(&state, params, 0, obs, 0);
        PF_UNROLLED
        for (int j = 0; j < PF_FEATURES; j++) features[j][i] = obs[j];
    }
    for (int i = 0; i < count; i++) {
        unsigned offset = offsets[i], lane = offset % PF_BLOCK_ENVS;
        pf_tile *tile = &tiles[offset / PF_BLOCK_ENVS];
        int64_t env = first + offset;
        pf_feature *row = (pf_feature *)batch->observations + env * PF_FEATURES;
        pf_record_end(tile, lane, params, batch, env);
        tile->steps[lane] = 0;
        tile->returns[lane] = 0.0f;
        tile->streams[lane] = (pf_stream){{key0[i], key1[i], counter[i]}, .restarted_itself = 1};
        PF_UNROLLED
        for (int word = 0; word < PF_WORDS; word++) tile->words[word][lane] = words[word][i];
        PF_UNROLLED
        for (int j = 0; j < PF_FEATURES; j++) row[j] = features[j][i];
#ifdef ENV_HAS_LEGAL
        State state;
        pf_load_lane(&state, tile, lane);
        pf_legal(&state, params, 0, batch, env);
#endif
    }
}

// `first` is a multiple of 64. The copies keep stores to byte arrays from aliasing the originals.
static void pf_step_envs(const pf_world *world, int64_t first, int64_t last, const uint8_t *hold) {
    if (world->own_params) return pf_step_unlike(world, first, last, hold);
    const pf_batch batch = world->batch;
    const Params params = *(const Params *)world->params;
    pf_queue queue;
    while (first < last) {
        pf_tile *tiles = (pf_tile *)world->state + first / PF_BLOCK_ENVS, *tile = tiles;
        int64_t env = first;
        // A run of tiles that the queue has room for, and that stays in the nearest cache.
        for (queue.count = 0; env < last && queue.count < PF_BLOCK_ENVS - 8 && tile < tiles + 16;
             env += PF_BLOCK_ENVS, tile++) {
            pf_tile before;
            if (hold) before = *tile;
            int lanes = last - env < PF_BLOCK_ENVS ? (int)(last - env) : PF_BLOCK_ENVS;
            uint64_t ended = lanes == PF_BLOCK_ENVS
                                 ? pf_step_tile(tile, PF_BLOCK_ENVS, &params, &batch, env, 0)
                                 : pf_step_tile(tile, lanes, &params, &batch, env, 0);
            if (hold) ended &= ~pf_undo_held(tile, &before, lanes, world, env, hold);
            pf_enqueue(&queue, (int)(env - first), ended);
        }
        for (int done = 0; done < queue.count; done += PF_GROUP) {
            int count = queue.count - done < PF_GROUP ? queue.count - done : PF_GROUP;
            pf_restart_group(queue.offsets + done, count, tiles, &params, &batch, first);
        }
        first = env;
    }
}
