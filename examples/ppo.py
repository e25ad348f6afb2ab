"""PPO in one file, over `puffer.make` and plain torch: python examples/ppo.py [STEPS]

It is for envs with one agent and one discrete action. Copy it and change it.
"""

import sys

import torch
from torch import nn
from torch.distributions import Categorical

import puffer

ENV, NUM_ENVS, HORIZON, EPOCHS, MINIBATCHES = "cartpole", 64, 32, 4, 4
LEARNING_RATE, GAMMA, GAE_LAMBDA, CLIP, VALUE_WEIGHT, ENTROPY_WEIGHT = (
    3e-3,
    0.98,
    0.9,
    0.2,
    0.5,
    0.01,
)
total_steps = int(sys.argv[1]) if len(sys.argv) > 1 else 150_000


def mlp(inputs: int, outputs: int) -> nn.Module:
    hidden = nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh()
    return nn.Sequential(*hidden, nn.Linear(64, outputs))


torch.manual_seed(0)
envs = puffer.make(ENV, NUM_ENVS)
features = envs.single_observation_space.shape[0]
actor, critic = mlp(features, int(envs.single_action_space.n)), mlp(features, 1)
weights = [*actor.parameters(), *critic.parameters()]
optimizer = torch.optim.Adam(weights, LEARNING_RATE, eps=1e-5)

observations = torch.zeros(HORIZON, NUM_ENVS, features)
actions = torch.zeros(HORIZON, NUM_ENVS, dtype=torch.int64)
log_probs, values, deltas, goes_on = torch.zeros(4, HORIZON, NUM_ENVS)
obs, returns = torch.as_tensor(envs.reset(seed=0)[0]).float(), []
updates = max(total_steps // (HORIZON * NUM_ENVS), 1)

for update in range(updates):
    optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / updates)

    # Play a rollout. Autoreset happens in the step that ends an episode, so what followed that
    # action is in `final_observations`. Its value is 0 only after a termination.
    with torch.no_grad():
        for t in range(HORIZON):
            policy = Categorical(logits=actor(obs))
            observations[t], actions[t], values[t] = obs, policy.sample(), critic(obs).squeeze(1)
            log_probs[t] = policy.log_prob(actions[t])
            *results, _ = envs.step(actions[t].numpy())
            obs, rewards, terminals, truncations = map(torch.as_tensor, results)
            obs, ended = obs.float(), terminals | truncations
            following = obs.where(~ended[:, None], torch.as_tensor(envs.final_observations).float())
            next_values = critic(following).squeeze(1) * ~terminals
            deltas[t], goes_on[t] = rewards + GAMMA * next_values - values[t], ~ended
            returns += envs.episode_returns[ended.numpy()].tolist()

    # Generalised advantage estimation.
    advantages = deltas.clone()
    for t in reversed(range(HORIZON - 1)):
        advantages[t] += GAMMA * GAE_LAMBDA * goes_on[t] * advantages[t + 1]
    targets = advantages + values
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

    # Several passes over the rollout, with the clipped surrogate loss.
    samples = [x.flatten(0, 1) for x in (observations, actions, log_probs, advantages, targets)]
    for _ in range(EPOCHS):
        for indices in torch.randperm(HORIZON * NUM_ENVS).chunk(MINIBATCHES):
            seen, action, old_log_prob, advantage, target = (x[indices] for x in samples)
            policy = Categorical(logits=actor(seen))
            ratio = (policy.log_prob(action) - old_log_prob).exp()
            gain = torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
            value_loss = 0.5 * (critic(seen).squeeze(1) - target).square()
            loss = VALUE_WEIGHT * value_loss - gain - ENTROPY_WEIGHT * policy.entropy()
            optimizer.zero_grad()
            loss.mean().backward()
            nn.utils.clip_grad_norm_(weights, 0.5)
            optimizer.step()

envs.close()
print(f"mean return of the last episodes: {torch.tensor(returns[-NUM_ENVS:]).mean():.1f}")
