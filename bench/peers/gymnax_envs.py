"""gymnax's envs in a jitted scan, with no Python between steps. It runs in the peers' venv."""

from typing import Any

import gymnax
import jax

from puffer.vector.measure import Stepper


def stepper(name: str, num_envs: int, generator: str) -> Stepper:
    env, params = gymnax.make(name)
    steps = max(64, 16_384 // num_envs)  # enough to make the call's own cost negligible
    keys = jax.random.split(jax.random.key(0, impl=generator), (steps, num_envs))
    actions = jax.jit(jax.vmap(jax.vmap(env.action_space(params).sample)))(keys)

    def advance(state: Any, keys: jax.Array, actions: jax.Array) -> tuple:
        each = jax.vmap(lambda *inputs: env.step(*inputs, params))
        observations, state, rewards, terminals, truncations, _ = each(keys, state, actions)
        return state, observations, rewards, terminals, truncations

    @jax.jit
    def start(keys: jax.Array, actions: jax.Array) -> tuple:
        return advance(jax.vmap(lambda key: env.reset(key, params))(keys)[1], keys, actions)

    @jax.jit
    def scan(batch: tuple, keys: jax.Array, actions: jax.Array) -> tuple:
        """Each step overwrites the batch, as ours do. The random keys are made beforehand."""
        return jax.lax.scan(lambda old, new: (advance(old[0], *new), None), batch, (keys, actions))

    batch = start(keys[0], actions[0])

    def step() -> int:
        nonlocal batch
        batch, _ = jax.block_until_ready(scan(batch, keys, actions))
        return steps * num_envs

    return step
