"""Stable-Baselines3's PPO, on one torch thread: with networks this small, more do not help it."""

import time
from contextlib import ExitStack
from functools import partial
from typing import Any

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common import vec_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

from puffer.util.machine import usable_cores
from puffer.vector.measure import Timer, rate
from puffer.vector.preprocessing import Atari

# By env: steps, and PPO's arguments. Many envs and large minibatches spread its cost for each call.
TUNED: dict[str, tuple[int, dict[str, Any]]] = {
    "CartPole-v1": (49_152, {"n_epochs": 4, "gamma": 0.99, "gae_lambda": 0.98}),
    "Pendulum-v1": (100_000, {"n_epochs": 8, "gamma": 0.95, "gae_lambda": 0.9}),
    "LunarLander-v3": (
        200_000,
        {
            "n_epochs": 10,
            "gamma": 0.997,
            "vf_coef": 0.25,
            "policy_kwargs": {"activation_fn": torch.nn.ReLU},
        },
    ),
}
NUM_ENVS, HORIZON, MINIBATCH_SIZE, LEARNING_RATE = 32, 64, 512, 0.004

torch.set_num_threads(1)
torch.optim.Adam([torch.zeros(1)])  # its first use imports much, which is not the peer's work


def unrendered(env: str, count: int, seed: int) -> Any:
    """By default its envs are made ready to render, which makes LunarLander far slower."""
    return make_vec_env(env, count, seed, env_kwargs={"render_mode": None})


def learn(env: str, seed: int, quick: bool) -> tuple[float, float]:
    """The seconds to train with tuned settings, and the mean of 100 deterministic episodes."""
    steps, arguments = TUNED[env]
    began = time.perf_counter()
    model = PPO(
        "MlpPolicy",
        VecNormalize(unrendered(env, NUM_ENVS, seed), norm_obs=False, gamma=arguments["gamma"]),
        learning_rate=lambda share_left: LEARNING_RATE * share_left,
        n_steps=HORIZON,
        batch_size=MINIBATCH_SIZE,
        seed=seed,
        device="cpu",
        **arguments,
    )
    model.learn(1 if quick else steps)
    seconds = time.perf_counter() - began
    return seconds, float(evaluate_policy(model, unrendered(env, 50, seed + 1000), 100)[0])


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


def atari_timer(stack: ExitStack, env: str, config: Any, kind: str) -> Timer:
    """Its CNN, which is ours, with our wrappers and sizes, and with torch on every core."""
    creator = Atari(partial(gymnasium.make, f"ale_py:{env}"))
    envs = getattr(vec_env, kind)([creator] * config.vec.num_envs)
    stack.callback(envs.close)
    stack.callback(torch.set_num_threads, torch.get_num_threads())
    torch.set_num_threads(usable_cores())
    train = config.train
    sizes = {"n_steps": train.horizon, "batch_size": train.minibatch_size}
    return _timer(envs, "CnnPolicy", n_epochs=train.update_epochs, **sizes)


def _timer(envs: Any, policy: str = "MlpPolicy", **arguments: Any) -> Timer:
    model = PPO(policy, envs, device="cpu", **arguments)

    def update() -> int:
        model.learn(1, reset_num_timesteps=False)
        return model.n_steps * model.n_envs

    return lambda seconds: rate(update, seconds)
