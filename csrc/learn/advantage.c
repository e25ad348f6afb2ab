// Generalised advantage estimation over a finished rollout. A sample's successor always comes
// later in the same region, so one pass in each direction does.
#include <math.h>

#include "learn/learner.h"

typedef struct {
    pf_learner *learner;
    float gamma, lambda, reward_scale;
} Pass;

static void measure_region(void *context, int index) {
    const Pass pass = *(Pass *)context;
    if (index >= pass.learner->config.regions) return;
    const pf_samples samples = pass.learner->samples;
    pf_region *region = &pass.learner->regions[index];
    float *discounted = pass.learner->discounted;
    double squares = 0;
    int32_t count = 0;
    for (int32_t sample = region->start, end = region->end; sample < end; sample++) {
        int32_t next = samples.next[sample], row = samples.row[sample];
        if (next == PF_DROPPED) discounted[row] = 0.0f;
        if (next < PF_ENDED) continue;
        float running = discounted[row] * pass.gamma + samples.reward[sample];
        squares += (double)running * running;
        count++;
        discounted[row] = next == PF_ENDED ? 0.0f : running;
    }
    region->samples = count;
    region->return_squares = squares;
}

void pf_measure_returns(pf_learner *learner, float gamma) {
    Pass pass = {.learner = learner, .gamma = gamma};
    pf_pool_run(learner->pool, measure_region, &pass);
}

static void estimate_region(void *context, int index) {
    const Pass pass = *(Pass *)context;
    if (index >= pass.learner->config.regions) return;
    const pf_samples samples = pass.learner->samples;
    pf_region *region = &pass.learner->regions[index];
    double advantages = 0, advantage_squares = 0, targets = 0, target_squares = 0;
    int32_t count = 0;
    for (int32_t sample = region->end - 1, start = region->start; sample >= start; sample--) {
        int32_t next = samples.next[sample];
        if (next < PF_ENDED) {
            samples.advantage[sample] = 0.0f; // its predecessor bootstraps from its value alone
            continue;
        }
        float future = next >= 0 ? samples.value[next] + pass.lambda * samples.advantage[next]
                                 : samples.target[sample];
        float target = samples.reward[sample] * pass.reward_scale + pass.gamma * future;
        float advantage = target - samples.value[sample];
        samples.target[sample] = target;
        samples.advantage[sample] = advantage;
        advantages += advantage;
        advantage_squares += (double)advantage * advantage;
        targets += target;
        target_squares += (double)target * target;
        count++;
    }
    region->samples = count;
    region->advantages = advantages;
    region->advantage_squares = advantage_squares;
    region->targets = targets;
    region->target_squares = target_squares;
}

void pf_estimate_advantages(pf_learner *learner, float gamma, float lambda, float reward_scale) {
    Pass pass = {learner, gamma, lambda, reward_scale};
    pf_pool_run(learner->pool, estimate_region, &pass);

    double count = 0, sum = 0, squares = 0;
    learner->num_groups = 0;
    for (int index = 0; index < learner->config.regions; index++) {
        const pf_region *region = &learner->regions[index];
        count += region->samples;
        sum += region->advantages;
        squares += region->advantage_squares;
        for (int32_t first = region->start; first < region->end; first += PF_GROUP)
            learner->groups[learner->num_groups++] = first;
        for (int32_t spare = region->end; spare % PF_GROUP; spare++)
            learner->samples.next[spare] = PF_DROPPED;
    }
    // Advantages are standardised over the whole rollout, which no small minibatch can upset.
    double mean = sum / fmax(count, 1), variance = fmax(squares / fmax(count, 1) - mean * mean, 0);
    learner->advantage_mean = (float)mean;
    learner->advantage_scale = (float)(1 / (sqrt(variance) + 1e-8));
}
