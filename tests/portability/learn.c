// learn LIBRARY ROLLOUTS MINIBATCH MUON RELU: trains on two threads. Prints the mean return of the
// last rollout's episodes, the last gradient, and how far each weight has moved.
#include <math.h>

#include "../native/program.h"
#include "rl/gae.h"
#include "rl/ppo.h"
#include "world.h"

enum { ROWS = 128, HORIZON = 32, HIDDEN = 32, LAYERS = 3, THREADS = 2 };
enum { TENSORS = 2 * 2 * LAYERS + 1 }; // two MLPs' weights and biases, and log_std

static void randomize(const pf_tensor *weight, float size, Rng *rng) {
    for (int row = 0; row < weight->rows; row++)
        for (int column = 0; column < weight->columns; column++)
            pf_weights(weight)[row * weight->pitch + column] = pf_uniform(rng, -size, size);
}

// Makes an MLP with random weights, and fills a slot for each of its tensors.
static void make_mlp(pf_mlp *mlp, int inputs, int outputs, int relu, int muon, pf_slot *slots,
                     Rng *rng) {
    const int sizes[LAYERS] = {HIDDEN, HIDDEN, outputs};
    INIT(pf_mlp_init, mlp, inputs, sizes, LAYERS, relu ? PF_RELU : PF_TANH, 0, THREADS);
    for (int index = 0; index < LAYERS; index++) {
        const pf_layer *layer = &mlp->layers[index];
        const int is_hidden = index < mlp->hidden_layers;
        randomize(&layer->weight, is_hidden ? 2.0f / sqrtf(layer->weight.rows) : 0.05f, rng);
        *slots++ = (pf_slot){.tensor = layer->weight, .uses_muon = muon && is_hidden};
        *slots++ = (pf_slot){.tensor = layer->bias};
    }
}

static float *copy_weights(const pf_optimizer *optimizer) {
    float *copy = malloc(optimizer->size * sizeof(float));
    for (const pf_slot *slot = optimizer->slots; slot < optimizer->slots + TENSORS; slot++)
        memcpy(copy + slot->start, pf_weights(&slot->tensor), slot->tensor.size * sizeof(float));
    return copy;
}

static int step_envs(void *context, int64_t first, int64_t last) {
    const Envs *envs = context;
    envs->env->step(&envs->world, first, last, NULL);
    return 1;
}

static void print_floats(const char *name, const float *values, size_t count) {
    printf(", \"%s\": [", name);
    for (size_t i = 0; i < count; i++) printf(i ? ", %.9g" : "%.9g", values[i]);
    printf("]");
}

int main(int argc, char **argv) {
    REQUIRE(argc == 6);
    Envs envs = make_envs(argv[1], ROWS, 200);
    const pf_shape *shape = &envs.shape;
    float center[shape->continuous + 1], low[shape->continuous + 1], high[shape->continuous + 1];
    for (int i = 0; i < shape->continuous; i++)
        center[i] = 0.0f, low[i] = envs.action_range[2 * i], high[i] = envs.action_range[2 * i + 1];
    const pf_spec spec = {
        .features = envs.features,
        .obs_type = shape->obs_is_bytes ? PF_BYTES : PF_FLOATS,
        .has_action_masks = shape->has_action_masks,
        .parts = {shape->discrete, shape->continuous, shape->choices, envs.logits},
        .center = center,
        .radius = high,
        .low = low,
        .high = high,
        .num_envs = envs.num_envs,
        .all_rows = envs.num_envs * shape->agents,
        .agents = shape->agents,
        .regions = THREADS,
        .block_envs = shape->block_envs,
    };
    const pf_ppo_settings settings = {
        .optimizer.learning_rate = 0.005f,
        .optimizer.beta1 = 0.9f,
        .optimizer.beta2 = 0.999f,
        .optimizer.epsilon = 1e-5f,
        .optimizer.max_grad_norm = 0.5f,
        .clip_coef = 0.2f,
        .ent_coef = 0.001f,
        .vf_coef = 0.5f,
        .minibatch_size = atoi(argv[3]),
    };
    const int isa = pf_best_isa(), muon = atoi(argv[4]), relu = atoi(argv[5]);
    pf_pool *pool = pf_pool_create(THREADS);
    REQUIRE(pool);

    pf_mlp actor, critic;
    pf_slot slots[TENSORS];
    Rng rng = pf_seeded_rng(0);
    make_mlp(&actor, envs.features, envs.logits + shape->continuous, relu, muon, slots, &rng);
    make_mlp(&critic, envs.features, 1, relu, muon, slots + 2 * LAYERS, &rng);
    pf_actor_critic policy;
    INIT(pf_actor_critic_init, &policy, &spec, &actor, &critic, THREADS, isa);
    slots[TENSORS - 1] = (pf_slot){.tensor = policy.log_std};
    float mean[envs.features], scale[envs.features];
    for (int i = 0; i < envs.features; i++) mean[i] = 0.0f, scale[i] = 1.0f;
    pf_normalizer_set(&policy.normalizer, mean, scale, 10.0f);

    pf_collector collector;
    INIT(pf_collector_init, &collector, &spec, &envs.world.batch, isa);
    pf_rollout_buffer buffer;
    INIT(pf_rollout_buffer_init, &buffer, &policy, HORIZON, 1, 0);
    pf_optimizer optimizer;
    INIT(pf_optimizer_init, &optimizer, slots, TENSORS, pool, THREADS, isa);
    pf_ppo ppo;
    INIT(pf_ppo_init, &ppo, &buffer, &optimizer, isa);

    const float *first = copy_weights(&optimizer);
    double returns = 0, episodes = 0;
    for (int rollout = 0; rollout < atoi(argv[2]); rollout++) {
        returns = episodes = 0;
        pf_collector_begin(&collector, &policy.behaviour, &buffer.buffer);
        REQUIRE(pf_collect(&collector, pool, step_envs, &envs, HORIZON));
        for (int index = 0; index < THREADS; index++) {
            const pf_collector_region *region = &collector.regions[index];
            REQUIRE(region->error == PF_OK);
            returns += region->stats.episode_returns, episodes += region->stats.episodes;
        }
        pf_estimate_advantages(&buffer, pool, 0.98f, 0.9f, 0.05f);
        REQUIRE(pf_ppo_train_epoch(&ppo, &settings, 0));
    }
    float *moved = copy_weights(&optimizer);
    for (size_t i = 0; i < optimizer.size; i++) moved[i] -= first[i];
    printf("{\"mean_return\": %g", returns / fmax(episodes, 1));
    print_floats("gradient", optimizer.gradient, optimizer.size);
    print_floats("moved", moved, optimizer.size);
    puts("}");
    pf_pool_destroy(pool);
}
