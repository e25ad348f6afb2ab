#include "rl/off_policy.h"

#include <string.h>

#include "os/clock.h"

static int64_t num_tiles(const pf_off_policy *agent) {
    return (agent->minibatch_size + PF_TILE - 1) / PF_TILE;
}

// Fills out[count][features] with the first or the last observations of some transitions.
static void read_observations(const pf_off_policy *agent, int thread, const pf_transition *drawn,
                              int count, int are_last, float *out) {
    const pf_off_policy_scratch *scratch = &agent->scratch[thread];
    const size_t features = agent->normalizer.features;
    float *raw = agent->normalizer.is_on ? scratch->features : out;
    for (int i = 0; i < count; i++) {
        const int64_t entry = are_last ? drawn[i].last : drawn[i].first;
        pf_replay_observation(agent->replay, entry, drawn[i].goal, scratch->observation);
        pf_encode(&agent->replay->spec.fields, scratch->observation, raw + i * features);
    }
    if (raw != out) agent->kernels->normalize(&agent->normalizer, raw, count, out, NULL);
}

static void gather(const pf_off_policy *agent, int thread, int64_t index) {
    const pf_replay_buffer *replay = agent->replay;
    const pf_replay_tile *tile = &agent->tiles[index];
    const pf_transition *drawn = agent->minibatch + index * PF_TILE;
    const int columns = pf_action_columns(&replay->spec), logits = pf_mask_columns(&replay->spec);
    for (int i = 0; i < tile->count; i++) {
        const float *action =
            replay->entries.actions + pf_entry_slot(replay, drawn[i].first) * columns;
        const uint8_t *legal =
            replay->entries.legal + pf_entry_slot(replay, drawn[i].last) * logits;
        for (int k = 0; k < columns; k++) tile->actions[k][i] = action[k];
        for (int k = 0; k < logits; k++) tile->next_legal[k][i] = legal[k];
        tile->rewards[i] = drawn[i].reward;
        tile->discounts[i] = drawn[i].discount;
    }
    read_observations(agent, thread, drawn, tile->count, 0, tile->obs);
    read_observations(agent, thread, drawn, tile->count, 1, tile->next_obs);
    if (!agent->own->draw_noise) return;
    const uint64_t key = pf_minibatch_key(replay, agent->gradient_steps);
    agent->own->draw_noise(key, (uint32_t)(index * PF_TILE), 2 * columns, tile->noise);
}

static void critic_share(void *context, int thread) {
    const pf_off_policy *agent = context;
    for (int k = 0; k < agent->networks.num_critics; k++)
        agent->kernels->begin_backward(agent->networks.critics[k], thread);
    for (int64_t index = thread; index < num_tiles(agent); index += agent->threads) {
        gather(agent, thread, index);
        agent->own->critic_pass(agent, thread, &agent->tiles[index]);
    }
}

static void policy_share(void *context, int thread) {
    const pf_off_policy *agent = context;
    const pf_off_policy_networks *networks = &agent->networks;
    const int judges = agent->algorithm == PF_TD3 ? 1 : networks->num_critics;
    for (int k = 0; k < judges; k++) agent->kernels->begin_backward(networks->critics[k], thread);
    agent->kernels->begin_backward(networks->policy, thread);
    pf_clear_gradient(&agent->parameters, thread);
    for (int64_t index = thread; index < num_tiles(agent); index += agent->threads) {
        if (!networks->num_critics) gather(agent, thread, index);
        agent->own->policy_pass(agent, thread, &agent->tiles[index]);
    }
}

static void move_target(const pf_off_policy *agent, int thread, const pf_mlp *target,
                        const pf_mlp *online) {
    if (!target) return;
    const size_t vectors = online->parameters.size / PF_VECTOR;
    const size_t first = vectors * thread / agent->threads * PF_VECTOR;
    const size_t last = vectors * (thread + 1) / agent->threads * PF_VECTOR;
    agent->kernels->blend(target->parameters.weights + first, online->parameters.weights + first,
                          last - first, agent->settings.tau);
}

static void target_share(void *context, int thread) {
    const pf_off_policy *agent = context;
    const pf_off_policy_networks *networks = &agent->networks;
    move_target(agent, thread, networks->target_policy, networks->policy);
    for (int k = 0; k < networks->num_critics; k++)
        move_target(agent, thread, networks->target_critics[k], networks->critics[k]);
}

static void descend(pf_off_policy *agent, pf_task *differentiate, pf_optimizer *optimizer) {
    pf_pool_run(optimizer->pool, differentiate, agent);
    const float scale = 1.0f / (float)agent->minibatch_size;
    agent->has_diverged |= !pf_optimizer_step(optimizer, &agent->settings.optimizer, scale);
}

void pf_off_policy_learn(pf_off_policy *agent) {
    const pf_off_policy_settings *settings = &agent->settings;
    const int64_t interval = settings->target_interval, began = pf_now();
    pf_pool *pool = agent->policy_optimizer->pool;
    if (agent->steps < settings->learning_from) return;
    if (agent->algorithm == PF_DQN && agent->steps / interval > agent->target_steps / interval) {
        agent->target_steps = agent->steps;
        pf_pool_run(pool, target_share, agent);
    }
    for (int64_t step = 0; step < settings->gradient_steps && !agent->has_diverged; step++) {
        if (!pf_replay_draw(agent->replay, &settings->returns, agent->gradient_steps,
                            agent->minibatch_size, agent->minibatch))
            break;
        const int64_t taken = agent->gradient_steps + 1;
        if (agent->networks.num_critics) descend(agent, critic_share, agent->critic_optimizer);
        if (taken % settings->policy_delay == 0)
            descend(agent, policy_share, agent->policy_optimizer);
        if (agent->algorithm != PF_DQN && taken % interval == 0)
            pf_pool_run(pool, target_share, agent);
        agent->gradient_steps = taken;
    }
    agent->learn_seconds += 1e-9 * (double)(pf_now() - began);
}

static pf_decision act(pf_behaviour *self, const pf_tile *tile, const pf_noise *noise) {
    const pf_off_policy *agent = (pf_off_policy *)self;
    const pf_off_policy_scratch *scratch = &agent->scratch[0];
    agent->kernels->normalize(&agent->normalizer, tile->obs, tile->count, scratch->features,
                              &agent->feature_sums);
    const pf_column *outputs = NULL;
    if (agent->steps >= agent->settings.random_steps)
        outputs =
            agent->kernels->forward(agent->networks.policy, 0, scratch->features, tile->count);
    agent->own->explore(agent, outputs, tile, noise, scratch->actions);
    return (pf_decision){scratch->actions, NULL};
}

static void after_step(pf_behaviour *self, int64_t rows) {
    pf_off_policy *agent = (pf_off_policy *)self;
    const pf_spec *spec = &agent->replay->spec;
    const int64_t round = agent->settings.train_freq * spec->num_envs * spec->agents;
    agent->steps = agent->replay->steps;
    if ((agent->rows_stepped += rows) < round) return;
    agent->rows_stepped -= round;
    pf_off_policy_learn(agent);
}

pf_off_policy_losses pf_off_policy_take_losses(pf_off_policy *agent) {
    pf_off_policy_losses total = {0};
    for (int thread = 0; thread < agent->threads; thread++) {
        pf_off_policy_losses *own = &agent->scratch[thread].losses;
        total.q_loss += own->q_loss;
        total.q_value += own->q_value;
        total.q_samples += own->q_samples;
        total.actor_loss += own->actor_loss;
        total.entropy += own->entropy;
        total.actor_samples += own->actor_samples;
        *own = (pf_off_policy_losses){0};
    }
    return total;
}

static pf_replay_tile take_tile(const pf_spec *spec, int count, pf_arena *arena) {
    pf_replay_tile tile = {.count = count, .padded = (int)pf_round_up(count, PF_VECTOR)};
    tile.obs = pf_take(arena, spec->features, sizeof(pf_column));
    tile.next_obs = pf_take(arena, spec->features, sizeof(pf_column));
    tile.actions = pf_take(arena, pf_action_columns(spec), sizeof(pf_column));
    if (spec->has_action_masks)
        tile.next_legal = pf_take(arena, spec->parts.logits, sizeof(pf_flag_column));
    tile.rewards = pf_take(arena, 1, sizeof(pf_column));
    tile.discounts = pf_take(arena, 1, sizeof(pf_column));
    tile.noise = pf_take(arena, 2 * spec->parts.continuous, sizeof(pf_column));
    return tile;
}

static pf_off_policy_scratch take_scratch(const pf_replay_buffer *replay, pf_arena *arena) {
    const pf_spec *spec = &replay->spec;
    const int columns = pf_action_columns(spec);
    pf_off_policy_scratch scratch = {.features = pf_take(arena, spec->features, sizeof(pf_column))};
    scratch.observation = pf_take(arena, replay->layout.frames, replay->layout.frame_bytes);
    scratch.critic_inputs = pf_take(arena, spec->features + columns, sizeof(pf_column));
    scratch.actions = pf_take(arena, columns, sizeof(pf_column));
    scratch.grad_actions = pf_take(arena, columns, sizeof(pf_column));
    scratch.grad_part = pf_take(arena, columns, sizeof(pf_column));
    return scratch;
}

void pf_off_policy_init(pf_off_policy *agent, pf_algorithm algorithm, pf_replay_buffer *replay,
                        const pf_off_policy_networks *networks, int64_t minibatch_size, int threads,
                        int isa, pf_arena *arena) {
    const pf_off_policy_kernels *const own[] = {
        [PF_DQN] = PF_FOR_ISA(pf_dqn, isa),
        [PF_TD3] = PF_FOR_ISA(pf_td3, isa),
        [PF_SAC] = PF_FOR_ISA(pf_sac, isa),
    };
    *agent = (pf_off_policy){
        .behaviour = {act, after_step},
        .algorithm = algorithm,
        .own = own[algorithm],
        .kernels = pf_kernels_for(isa),
        .replay = replay,
        .networks = *networks,
        .threads = threads,
        .minibatch_size = minibatch_size,
    };
    pf_normalizer_init(&agent->normalizer, replay->spec.features, arena);
    agent->feature_sums = pf_take_feature_sums(&agent->normalizer, arena);
    agent->log_temperature = pf_add_vector(&agent->parameters, 1);
    pf_parameters_init(&agent->parameters, threads, arena);
    agent->minibatch = pf_take(arena, minibatch_size, sizeof(pf_transition));
    agent->tiles = pf_take(arena, num_tiles(agent), sizeof(pf_replay_tile));
    for (int64_t index = 0; index < num_tiles(agent); index++) {
        const int64_t left = minibatch_size - index * PF_TILE;
        const pf_replay_tile tile =
            take_tile(&replay->spec, left < PF_TILE ? left : PF_TILE, arena);
        if (arena->memory) agent->tiles[index] = tile;
    }
    agent->scratch = pf_take(arena, threads, sizeof(pf_off_policy_scratch));
    for (int thread = 0; thread < threads; thread++) {
        const pf_off_policy_scratch scratch = take_scratch(replay, arena);
        if (arena->memory) agent->scratch[thread] = scratch;
    }
}
