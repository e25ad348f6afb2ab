"""SAC in one file, over `puffer.make` and plain torch: python examples/sac.py [STEPS]

It is for envs with one agent and bounded continuous actions. Copy it and change it.
"""

import copy
import math
import sys

import torch
from torch import Tensor, nn
from torch.distributions import Normal

import puffer

ENV, NUM_ENVS, BUFFER_SIZE, LEARNING_STARTS, MINIBATCH_SIZE = "pendulum", 8, 80_000, 1000, 128
LEARNING_RATE, GAMMA, TAU = 5e-3, 0.95, 0.05
total_steps = int(sys.argv[1]) if len(sys.argv) > 1 else 24_000


def mlp(inputs: int, outputs: int) -> nn.Module:
    hidden = nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(64, outputs))


def sample(obs: Tensor) -> tuple[Tensor, Tensor]:
    """Actions from -1 to 1, and the logarithm of their density."""
    mean, log_std = actor(obs).chunk(2, 1)
    gaussian = Normal(mean, log_std.clamp(-20, 2).exp())
    u = gaussian.rsample()
    log_slope = 2 * (math.log(2) - u - nn.functional.softplus(-2 * u))  # of tanh
    return u.tanh(), (gaussian.log_prob(u) - log_slope).sum(1)


def q_values(networks: nn.ModuleList, obs: Tensor, action: Tensor) -> Tensor:
    return torch.stack([q(torch.cat([obs, action], 1)).squeeze(1) for q in networks])


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


torch.manual_seed(0)
envs = puffer.make(ENV, NUM_ENVS)
space, features = envs.single_action_space, envs.single_observation_space.shape[0]
width = space.shape[0]
actor, critics = mlp(features, 2 * width), nn.ModuleList(mlp(features + width, 1) for _ in range(2))
targets, log_alpha = copy.deepcopy(critics), torch.zeros((), requires_grad=True)
actor_optimizer = torch.optim.Adam([*actor.parameters(), log_alpha], LEARNING_RATE, fused=True)
critic_optimizer = torch.optim.Adam(critics.parameters(), LEARNING_RATE, fused=True)

# Observations, actions, rewards, discounts and next observations.
replay = [torch.zeros(BUFFER_SIZE, *shape) for shape in ([features], [width], [], [], [features])]
obs, returns = torch.as_tensor(envs.reset(seed=0)[0]).float(), []

for steps in range(0, total_steps, NUM_ENVS):
    # Step the envs. One whose episode ends has already restarted, so what followed its action is in
    # `final_observations`. That is worth nothing only after a termination.
    with torch.no_grad():
        action = sample(obs)[0] if steps >= LEARNING_STARTS else 2 * torch.rand(NUM_ENVS, width) - 1
    *results, _ = envs.step(space.low + (action.numpy() + 1) / 2 * (space.high - space.low))
    new_obs, rewards, terminals, truncations = map(torch.as_tensor, results)
    ended = terminals | truncations
    following = new_obs.where(~ended[:, None], torch.as_tensor(envs.final_observations))
    slots = torch.arange(steps, steps + NUM_ENVS) % BUFFER_SIZE
    transition = obs, action, rewards, GAMMA * ~terminals, following
    for array, values in zip(replay, transition, strict=True):
        array[slots] = values.float()
    obs = new_obs.float()
    returns += envs.episode_returns[ended.numpy()].tolist()
    if steps < LEARNING_STARTS:
        continue

    # The soft Bellman backup, with the lesser of two target critics.
    indices = torch.randint(min(steps + NUM_ENVS, BUFFER_SIZE), (MINIBATCH_SIZE,))
    seen, action, reward, discount, next_seen = (array[indices] for array in replay)
    with torch.no_grad():
        alpha = log_alpha.exp()
        next_action, next_log_prob = sample(next_seen)
        next_value = q_values(targets, next_seen, next_action).amin(0) - alpha * next_log_prob
    errors = q_values(critics, seen, action) - (reward + discount * next_value)
    descend(critic_optimizer, errors.square().mean())

    # The actor seeks value and entropy. The temperature holds entropy near -1 for each action.
    action, log_prob = sample(seen)
    actor_loss = alpha * log_prob - q_values(critics, seen, action).amin(0)
    descend(actor_optimizer, (actor_loss - log_alpha * (log_prob.detach() - width)).mean())

    with torch.no_grad():
        for target, weight in zip(targets.parameters(), critics.parameters(), strict=True):
            target.lerp_(weight, TAU)

envs.close()
print(f"mean return of the last episodes: {torch.tensor(returns[-NUM_ENVS:]).mean():.1f}")
