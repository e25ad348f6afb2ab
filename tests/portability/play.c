// play LIBRARY THREADS: plays random legal actions, with holds and partial resets. Prints how many
// episodes ended, and for the state and each array of the batch a hash of all that it ever held.
#include "os/pool.h"
#include "world.h"

enum { ROWS = 150, STEPS = 450, LIMIT = 200 };

typedef struct {
    const Envs *envs;
    const uint8_t *hold;
    int threads;
} Step;

static void step_share(void *context, int part) {
    const Step *step = context;
    const Envs *envs = step->envs;
    int64_t first = pf_share_start(envs->num_envs, envs->shape.block_envs, part, step->threads);
    int64_t last = pf_share_start(envs->num_envs, envs->shape.block_envs, part + 1, step->threads);
    envs->env->step(&envs->world, first, last, step->hold);
}

static void choose_actions(const Envs *envs, Rng *rng) {
    const pf_shape *shape = &envs->shape;
    const uint8_t *legal = envs->world.batch.action_masks;
    int *indices = envs->world.batch.actions;
    float *values = envs->world.batch.actions;
    for (int row = 0, at = 0, logit = 0; row < envs->rows; row++) {
        for (int i = 0; i < shape->discrete; logit += shape->choices[i++], at++) {
            int count = shape->choices[i], choice = pf_below(rng, count);
            for (int tried = 0; legal && !legal[logit + choice] && tried < count; tried++)
                choice = (choice + 1) % count;
            if (shape->continuous)
                values[at] = (float)choice;
            else
                indices[at] = choice;
        }
        for (int i = 0; i < shape->continuous; i++)
            values[at++] = pf_uniform(rng, -1.5f, 1.5f) * envs->action_range[2 * i + 1];
    }
}

static uint64_t mixed(uint64_t hash, const Array *array) {
    for (size_t i = 0; i < array->bytes; i += 8) { // arrays are padded with zeros
        uint64_t word;
        memcpy(&word, array->data + i, 8);
        hash = (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15ull;
    }
    return hash;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    Envs envs = make_envs(argv[1], ROWS, LIMIT);
    pf_pool *pool = pf_pool_create(atoi(argv[2]));
    Rng rng = pf_seeded_rng(0);
    uint64_t hashes[16] = {0};
    int episodes = 0;
    for (int time = 1; time <= STEPS; time++) {
        uint8_t some[envs.num_envs];
        for (int i = 0; i < envs.num_envs; i++) some[i] = pf_below(&rng, 4) == 0;
        choose_actions(&envs, &rng);
        Step step = {&envs, time % 7 ? NULL : some, atoi(argv[2])};
        if (time % 150)
            pf_pool_run(pool, step_share, &step);
        else
            envs.env->reset(&envs.world, envs.num_envs, NULL, some);
        for (int row = 0; row < envs.rows; row++)
            episodes += envs.world.batch.terminals[row] | envs.world.batch.truncations[row];
        for (int i = 0; i < envs.num_arrays; i++) hashes[i] = mixed(hashes[i], &envs.arrays[i]);
    }
    pf_pool_destroy(pool);
    printf("{\"episodes\": %d", episodes);
    for (int i = 0; i < envs.num_arrays; i++)
        printf(", \"%s\": %llu", envs.arrays[i].name, (unsigned long long)hashes[i]);
    puts("}");
}
