"""PPO on gymnax's CartPole-v1 as one JAX program. It runs in the peers' venv.

The policy is two ReLU layers, shared with the value. Each rollout gets one pass.
"""

import time
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import gymnasium
import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import optax

from puffer.vector.measure import Stepper

ENV, PARAMS = gymnax.make("CartPole-v1")
GAMMA, LAMBDA, CLIP, VALUE_WEIGHT, REWARD_SCALE = 0.99, 0.98, 0.2, 2.0, 0.01

Weights = list[tuple[jax.Array, jax.Array]]


class Settings(NamedTuple):
    hidden_size: int
    num_envs: int
    horizon: int
    minibatch_size: int
    updates: int  # in one call of the program
    learning_rate: float = 0.008  # annealed to 0 over those


# From a small search. With 12 updates, half the seeds miss the goal.
TO_SCORE = Settings(hidden_size=32, num_envs=64, horizon=64, minibatch_size=256, updates=20)


def forward(weights: Any, x: Any) -> tuple[Any, Any]:
    """Logits and values, for JAX's arrays or NumPy's."""
    for matrix, bias in weights[:-1]:
        x = (x @ matrix + bias).clip(0)
    out = x @ weights[-1][0] + weights[-1][1]
    return out[..., :2], out[..., 2]


def log_probability(logits: jax.Array, actions: jax.Array) -> jax.Array:
    return (jax.nn.log_softmax(logits) * jax.nn.one_hot(actions, 2)).sum(-1)


def play(weights: Weights, envs: tuple, key: jax.Array) -> tuple[tuple, tuple]:
    observations, state = envs
    choosing, stepping = jax.random.split(key)
    logits, values = forward(weights, observations)
    actions = jax.random.categorical(choosing, logits)
    keys = jax.random.split(stepping, len(actions))
    step = jax.vmap(partial(ENV.step, params=PARAMS))
    following, state, rewards, terminals, truncations, _ = step(keys, state, actions)
    # The present value stands in for the final observation's, which saves a second forward pass.
    rewards = rewards * REWARD_SCALE + GAMMA * values * (truncations & ~terminals)
    sample = observations, actions, log_probability(logits, actions)
    return (following, state), (sample, (values, rewards, terminals | truncations))


def look_back(later: tuple, now: tuple) -> tuple[tuple, jax.Array]:
    (next_value, advantage), (value, reward, ended) = later, now
    advantage = reward - value + GAMMA * ~ended * (next_value + LAMBDA * advantage)
    return (value, advantage), advantage


def loss(weights: Weights, minibatch: tuple) -> jax.Array:
    observations, actions, old, advantages, returns = minibatch
    logits, values = forward(weights, observations)
    ratio = jnp.exp(log_probability(logits, actions) - old)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    gain = jnp.minimum(ratio * advantages, ratio.clip(1 - CLIP, 1 + CLIP) * advantages)
    return VALUE_WEIGHT * ((values - returns) ** 2).mean() - gain.mean()


def train(settings: Settings, key: jax.Array) -> Weights:
    hidden, num_envs, horizon, minibatch_size, updates, learning_rate = settings
    samples = num_envs * horizon
    schedule = optax.linear_schedule(learning_rate, 0, updates * samples // minibatch_size)
    adam = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(schedule, b2=0.99, eps=1e-5))

    def descend(learner: tuple, minibatch: tuple) -> tuple[tuple, None]:
        weights, moments = learner
        change, moments = adam.update(jax.grad(loss)(weights, minibatch), moments)
        return (optax.apply_updates(weights, change), moments), None

    def update(carried: tuple, key: jax.Array) -> tuple[tuple, None]:
        (learner, envs), keys = carried, jax.random.split(key, horizon + 1)
        envs, (sample, outcome) = jax.lax.scan(partial(play, learner[0]), envs, keys[1:])
        last = forward(learner[0], envs[0])[1], jnp.zeros(num_envs)
        _, advantages = jax.lax.scan(look_back, last, outcome, reverse=True)
        # It shuffles runs of 64 samples, as the native learner does: a full shuffle is slow.
        order = jax.random.permutation(keys[0], samples // 64)
        minibatches = tuple(
            x.reshape(-1, 64, *x.shape[2:])[order].reshape(-1, minibatch_size, *x.shape[2:])
            for x in (*sample, advantages, advantages + outcome[0])
        )
        return (jax.lax.scan(descend, learner, minibatches)[0], envs), None

    *layers, resetting, training = jax.random.split(key, 5)
    weights = [
        (jax.random.normal(key, shape) * gain / shape[0] ** 0.5, jnp.zeros(shape[1]))
        for key, shape, gain in zip(
            layers, pairwise([4, hidden, hidden, 3]), [2**0.5, 2**0.5, 0.01], strict=True
        )
    ]
    envs = jax.vmap(partial(ENV.reset, params=PARAMS))(jax.random.split(resetting, num_envs))
    first = (weights, adam.init(weights)), envs
    return jax.lax.scan(update, first, jax.random.split(training, updates))[0][0][0]


@cache
def compiled(settings: Settings) -> tuple[Callable[[jax.Array], Weights], float]:
    """The program, and the seconds that tracing and compiling it took."""
    key, began = jax.random.key(0), time.perf_counter()
    program = jax.jit(partial(train, settings)).lower(key).compile()
    return program, time.perf_counter() - began


def compile_seconds(*settings: int) -> float:
    return compiled(Settings(*settings) if settings else TO_SCORE)[1]


def stepper(*values: int) -> Stepper:
    settings, key = Settings(*values), jax.random.key(0)
    program, _ = compiled(settings)

    def step() -> int:
        jax.block_until_ready(program(key))
        return settings.updates * settings.horizon * settings.num_envs

    return step


def learn(seed: int) -> tuple[float, float]:
    """The seconds to train, once compiled, and the mean of 100 episodes in Gymnasium's env."""
    (program, _), key = compiled(TO_SCORE), jax.random.key(seed)
    began = time.perf_counter()
    weights = jax.block_until_ready(program(key))
    seconds, weights = time.perf_counter() - began, jax.device_get(weights)
    envs = gymnasium.make_vec("CartPole-v1", 100, "sync")
    (observations, _), playing, total = envs.reset(seed=seed), np.ones(100, bool), 0.0
    while playing.any():
        actions = forward(weights, observations)[0].argmax(1)
        observations, rewards, terminals, truncations, _ = envs.step(actions)
        total += float(rewards[playing].sum())
        playing &= ~(terminals | truncations)
    return seconds, total / 100
