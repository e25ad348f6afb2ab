"""Training on wrapped envs with their tuned settings.

    python bench/wrapped_training.py [speed] [minigrid] [mpe] [hopper] [halfcheetah] [walker2d]

`speed` takes under a minute. A MuJoCo run takes a minute or two, and `hopper` makes three.
"""

import statistics
import sys
import time
from functools import partial

import numpy as np
from yardstick import Timer, interleaved

import puffer

SPREAD = "mpe2.simple_spread_v4:parallel_env"


def sb3_timer() -> Timer:
    """Stable-Baselines3's defaults, with 8 envs and VecNormalize, for one rollout and update."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)  # its fastest
    model = PPO("MlpPolicy", VecNormalize(make_vec_env("Hopper-v5", 8)), device="cpu")

    def timer(seconds: float) -> float:
        began = time.perf_counter()
        return model.learn(1).num_timesteps / (time.perf_counter() - began)

    return timer


def our_timer(seconds: float) -> float:
    run = puffer.train(
        "Hopper-v5", out=False, eval_episodes=0, callbacks=lambda now: now.seconds > seconds
    )
    return run.steps_per_second


def speed() -> None:
    rates = interleaved({"SB3": sb3_timer(), "Puffer": our_timer}, seconds=3, rounds=2)
    print(
        f"Hopper-v5: {rates['Puffer']:,.0f} steps/s, {rates['Puffer'] / rates['SB3']:.1f} times "
        f"Stable-Baselines3's {rates['SB3']:,.0f} (target 5)"
    )


def score(env: str, seeds: tuple[int, ...] = (101,), target: str = "") -> None:
    returns = []
    for seed in seeds:
        began = time.perf_counter()
        run = puffer.train(env, seed=seed, out=False, eval_episodes=0)
        seconds = time.perf_counter() - began
        returns.append(puffer.evaluate(run.policy, env, 100).mean_return)
        print(f"{env}, seed {seed}: {returns[-1]:.5g} after {run.steps:,} steps in {seconds:.0f} s")
    if target:
        print(f"mean {statistics.mean(returns):.5g} ({target})")


def mpe() -> None:
    rng, returns = np.random.default_rng(0), []
    with puffer.make(SPREAD, 8, backend="serial") as envs:
        envs.reset(seed=0)
        while len(returns) < 600:
            envs.step(rng.integers(envs.single_action_space.n, size=envs.num_agents))
            returns += envs.episode_returns[envs.terminals | envs.truncations].tolist()
    score(SPREAD, target=f"a random policy gets {statistics.mean(returns):.1f} an agent")


BENCHMARKS = {
    "speed": speed,
    "minigrid": partial(score, "MiniGrid-DoorKey-5x5-v0", target="target 0.9 within 180 s"),
    "mpe": mpe,
    "hopper": partial(score, "Hopper-v5", (101, 102, 103), "target 2,850"),
    "halfcheetah": partial(score, "HalfCheetah-v5"),
    "walker2d": partial(score, "Walker2d-v5"),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
