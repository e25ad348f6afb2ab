"""Craftax-Classic with symbolic observations, in a jitted scan. It runs in the peers' venv."""

from typing import Any

import jax
import jax.numpy as jnp
from craftax.craftax_env import make_craftax_env_from_name

from puffer.vector.measure import Stepper

STEPS = 64


def stepper(num_envs: int, envs_a_reset: int) -> Stepper:
    """Each step generates one world for every `envs_a_reset` envs, and deals them to those that
    have ended. That is how Craftax's own baselines spare a jitted step a reset of every env.
    """
    env = make_craftax_env_from_name("Craftax-Classic-Symbolic-v1", auto_reset=False)
    params, worlds = env.default_params, max(1, num_envs // envs_a_reset)
    reset = jax.vmap(lambda key: env.reset(key, params))
    step = jax.vmap(lambda *inputs: env.step(*inputs, params))
    keys = jax.random.split(jax.random.key(0), (STEPS, num_envs))
    actions = jax.random.randint(keys[0, 0], (STEPS, num_envs), 0, env.num_actions)

    def advance(batch: tuple, inputs: tuple) -> tuple:
        keys, actions = inputs
        observations, state, rewards, ended, _ = step(keys, batch[1], actions)
        dealt = jnp.cumsum(ended) % worlds

        def restarted(fresh: Any, old: Any) -> Any:
            return jnp.where(ended.reshape(-1, *[1] * (old.ndim - 1)), fresh[dealt], old)

        shown = jax.tree.map(restarted, reset(keys[:worlds]), (observations, state))
        return (*shown, rewards, ended), None

    scan = jax.jit(lambda batch: jax.lax.scan(advance, batch, (keys, actions))[0])
    batch = (*jax.jit(reset)(keys[0]), jnp.zeros(num_envs), jnp.zeros(num_envs, bool))

    def run() -> int:
        nonlocal batch
        batch = jax.block_until_ready(scan(batch))
        return STEPS * num_envs

    return run
