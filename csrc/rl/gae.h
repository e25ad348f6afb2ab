// Generalised advantage estimation over a finished rollout, with a thread for each region.
#pragma once

#include "rl/rollout_buffer.h"

// Carries each row's discounted return through the rollout. Gives `samples` and `return_squares`.
pf_gae_sums pf_measure_returns(pf_rollout_buffer *buffer, pf_pool *pool, float gamma);

// Sets each sample's advantage and value target. Gives every sum but `return_squares`.
pf_gae_sums pf_estimate_advantages(pf_rollout_buffer *buffer, pf_pool *pool, float gamma,
                                   float lambda, float reward_scale);
