"""Stable-Baselines3's DQN, SAC and TD3, on one env with a gradient step for each of its steps."""

import stable_baselines3
import torch

from bench.peers.sb3_ppo import unrendered
from puffer.vector.measure import Timer, rate

_STEPS = 4  # in one call


def gradient_timer(
    algo: str, env: str, hidden_size: int, minibatch_size: int, random_steps: int, threads: int
) -> Timer:
    model = getattr(stable_baselines3, algo.upper())(
        "MlpPolicy",
        unrendered(env, 1, 0),
        batch_size=minibatch_size,
        learning_starts=random_steps,
        train_freq=1,
        gradient_steps=1,
        policy_kwargs={"net_arch": [hidden_size] * 2},
        device="cpu",
    )
    model.learn(random_steps)

    def steps() -> int:
        model.learn(_STEPS, reset_num_timesteps=False)
        return _STEPS

    def timed(seconds: float) -> float:
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            return rate(steps, seconds)
        finally:
            torch.set_num_threads(before)

    return timed
