// A sample's successor always comes later in the same region, so one pass in each direction does.
#include "rl/gae.h"

#include <math.h>

typedef struct {
    pf_rollout_buffer *buffer;
    float gamma, lambda, reward_scale;
} Pass;

static void measure_region(void *context, int index) {
    const Pass pass = *(Pass *)context;
    if (index >= pass.buffer->spec.regions) return;
    const pf_samples samples = pass.buffer->samples;
    pf_buffer_region *region = &pass.buffer->regions[index];
    float *discounted = pass.buffer->discounted;
    double squares = 0;
    int32_t count = 0;
    for (int32_t sample = region->start, end = region->end; sample < end; sample++) {
        int32_t next = samples.next[sample], row = samples.row[sample];
        if (next == PF_NEXT_DROPPED) discounted[row] = 0.0f;
        if (next < PF_NEXT_ENDED) continue;
        float running = discounted[row] * pass.gamma + samples.reward[sample];
        squares += (double)running * running;
        count++;
        discounted[row] = next == PF_NEXT_ENDED ? 0.0f : running;
    }
    region->gae_sums = (pf_gae_sums){.samples = count, .return_squares = squares};
}

static void estimate_region(void *context, int index) {
    const Pass pass = *(Pass *)context;
    if (index >= pass.buffer->spec.regions) return;
    const pf_samples samples = pass.buffer->samples;
    pf_buffer_region *region = &pass.buffer->regions[index];
    double advantages = 0, advantage_squares = 0, targets = 0, target_squares = 0;
    int32_t count = 0;
    for (int32_t sample = region->end - 1, start = region->start; sample >= start; sample--) {
        int32_t next = samples.next[sample];
        if (next < PF_NEXT_ENDED) {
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
    region->gae_sums = (pf_gae_sums){
        .samples = count,
        .advantages = advantages,
        .advantage_squares = advantage_squares,
        .targets = targets,
        .target_squares = target_squares,
    };
}

static pf_gae_sums run_pass(pf_pool *pool, pf_task *task, Pass pass) {
    pf_pool_run(pool, task, &pass);
    pf_gae_sums total = {0};
    for (int index = 0; index < pass.buffer->spec.regions; index++) {
        const pf_gae_sums *sums = &pass.buffer->regions[index].gae_sums;
        total.samples += sums->samples;
        total.return_squares += sums->return_squares;
        total.advantages += sums->advantages;
        total.advantage_squares += sums->advantage_squares;
        total.targets += sums->targets;
        total.target_squares += sums->target_squares;
    }
    return total;
}

pf_gae_sums pf_measure_returns(pf_rollout_buffer *buffer, pf_pool *pool, float gamma) {
    return run_pass(pool, measure_region, (Pass){.buffer = buffer, .gamma = gamma});
}

pf_gae_sums pf_estimate_advantages(pf_rollout_buffer *buffer, pf_pool *pool, float gamma,
                                   float lambda, float reward_scale) {
    const pf_gae_sums sums =
        run_pass(pool, estimate_region, (Pass){buffer, gamma, lambda, reward_scale});
    // Advantages are standardised over the whole rollout, which no small minibatch can upset.
    const double count = fmax(sums.samples, 1), mean = sums.advantages / count;
    const double variance = fmax(sums.advantage_squares / count - mean * mean, 0);
    buffer->advantage_mean = (float)mean;
    buffer->advantage_scale = (float)(1 / (sqrt(variance) + 1e-8));
    return sums;
}
