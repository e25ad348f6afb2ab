"""Stable-Baselines3's PPO, on one torch thread: with networks this small, more do not help it."""

import time
from typing import Any

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

from puffer.vector.measure import Timer, rate

# By env: steps, envs, and PPO's arguments.
TUNED: dict[str, tuple[int, int, dict[str, Any]]] = {
    "CartPole-v1": (
        30_000,
        8,
        {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20},
    ),
    "Pendulum-v1": (
        100_000,
        4,
        {"n_steps": 1024, "gamma": 0.9, "use_sde": True, "sde_sample_freq": 4},
    ),
}

torch.set_num_threads(1)
torch.optim.Adam([torch.zeros(1)])  # its first use imports much, which is not the peer's work


def learn(env: str, seed: int, quick: bool) -> tuple[float, float]:
    """The seconds to train with tuned settings, and the mean of 100 deterministic episodes."""
    steps, num_envs, arguments = TUNED[env]
    began = time.perf_counter()
    envs = make_vec_env(env, num_envs, seed=seed)
    model = PPO("MlpPolicy", envs, 1e-3, seed=seed, device="cpu", **arguments)
    model.learn(1 if quick else steps)
    seconds = time.perf_counter() - began
    return seconds, float(evaluate_policy(model, make_vec_env(env, 50, seed=seed + 1000), 100)[0])


def same_work_timer(env: str, work: dict[str, Any]) -> Timer:
    """With the sizes in these arguments of `puffer.train`. Its value network is always separate."""
    policy = work["policy"]
    network = {
        "net_arch": [policy["hidden_size"]] * policy["num_layers"],
        "activation_fn": {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[policy["activation"]],
    }
    return _timer(
        VecNormalize(make_vec_env(env, work["num_envs"])),
        n_steps=work["horizon"],
        batch_size=work["minibatch_size"],
        n_epochs=work["update_epochs"],
        policy_kwargs=network,
    )


def defaults_timer(env: str, horizon: int) -> Timer:
    """Its defaults on 8 envs. A shorter horizon shortens a turn, and not the work for each step."""
    return _timer(VecNormalize(make_vec_env(env, 8)), n_steps=horizon)


def _timer(envs: Any, **arguments: Any) -> Timer:
    model = PPO("MlpPolicy", envs, device="cpu", **arguments)

    def update() -> int:
        model.learn(1, reset_num_timesteps=False)
        return model.n_steps * model.n_envs

    return lambda seconds: rate(update, seconds)
