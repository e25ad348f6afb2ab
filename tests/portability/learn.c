// learn LIBRARY ROLLOUTS MINIBATCH MUON RELU: trains on two threads. Prints the mean return of the
// last rollout's episodes, the last gradient, and how far each weight has moved.
#include <math.h>

#include "learn/learner.h"
#include "world.h"

enum { ROWS = 128, HORIZON = 32, HIDDEN = 32, THREADS = 2 };

static void draw_rows(const pf_learner *learner, size_t first, int rows, float size, Rng *rng) {
    for (int row = 0; row < rows; row++)
        for (int unit = 0; unit < HIDDEN; unit++)
            learner->weights[first + row * learner->pitch + unit] = pf_uniform(rng, -size, size);
}

static void start(pf_learner *learner) {
    Rng rng = pf_seeded_rng(0);
    const int features = learner->config.features;
    for (const pf_tower *tower = learner->tower; tower < learner->tower + learner->towers;
         tower++) {
        draw_rows(learner, tower->layer[0], features, 2.0f / sqrtf(features), &rng);
        draw_rows(learner, tower->layer[1], HIDDEN, 2.0f / sqrtf(HIDDEN), &rng);
        draw_rows(learner, tower->head, tower->outputs, 0.05f, &rng);
    }
    for (int i = 0; i < learner->repeats * features; i++) learner->obs_scale[i] = 1.0f;
    learner->obs_clip = 10.0f;
    learner->normalizes = 1;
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
    const pf_config config = {
        .features = envs.features,
        .obs_is_bytes = shape->obs_is_bytes,
        .hidden = HIDDEN,
        .layers = 2,
        .use_tanh = !atoi(argv[5]),
        .separate_value = 1,
        .use_muon = atoi(argv[4]),
        .discrete = shape->discrete,
        .continuous = shape->continuous,
        .has_action_masks = shape->has_action_masks,
        .choices = shape->choices,
        .center = center,
        .radius = high,
        .low = low,
        .high = high,
        .num_envs = envs.num_envs,
        .agents = shape->agents,
        .block_envs = shape->block_envs,
        .horizon = HORIZON,
        .threads = THREADS,
        .regions = THREADS,
    };
    const pf_hyper hyper = {
        .learning_rate = 0.005f,
        .beta1 = 0.9f,
        .beta2 = 0.999f,
        .epsilon = 1e-5f,
        .max_grad_norm = 0.5f,
        .clip_coef = 0.2f,
        .ent_coef = 0.001f,
        .vf_coef = 0.5f,
        .minibatch_size = atoi(argv[3]),
    };
    pf_learner *learner = pf_create(&config, pf_best_isa());
    REQUIRE(learner);
    start(learner);
    const size_t count = learner->num_weights;
    float *moved = memcpy(malloc(4 * count), learner->weights, 4 * count);

    double returns = 0, episodes = 0;
    for (int rollout = 0; rollout < atoi(argv[2]); rollout++) {
        returns = episodes = 0;
        pf_begin_rollout(learner);
        pf_play_rollout(learner, envs.env, &envs.world);
        for (pf_region *region = learner->regions; region < learner->regions + THREADS; region++) {
            REQUIRE(region->error == PF_OK);
            returns += region->episode_returns, episodes += region->episodes;
            region->episode_returns = region->episodes = 0;
        }
        pf_estimate_advantages(learner, 0.98f, 0.9f, 0.05f);
        REQUIRE(pf_train_epoch(learner, &hyper, 0) == PF_OK);
    }
    for (size_t i = 0; i < count; i++) moved[i] = learner->weights[i] - moved[i];
    printf("{\"mean_return\": %g", returns / fmax(episodes, 1));
    print_floats("gradient", learner->gradient, count);
    print_floats("moved", moved, count);
    puts("}");
    pf_destroy(learner);
}
