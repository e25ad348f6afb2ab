"""The native learner: steps per second beside Y, time to learn beside Stable-Baselines3's.

    python bench/training.py [speed] [cartpole] [pendulum] [others] [command]

A time to learn is all of `puffer.train` but its closing evaluation. A score is the mean of 100
deterministic episodes in Gymnasium's own env, on seeds that tuning did not use.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from yardstick import Timer, interleaved, yardstick

import puffer
from puffer.training.settings.config_files import tuned

ROOT = Path(__file__).resolve().parent.parent
# env: (steps, envs, PPO's arguments, how many times faster we mean to be)
SB3_TUNED = {
    "cartpole": (
        30_000,
        8,
        {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20},
        50,
    ),
    "pendulum": (
        100_000,
        4,
        {"n_steps": 1024, "gamma": 0.9, "use_sde": True, "sde_sample_freq": 4},
        60,
    ),
}


def training_timer(hidden: int, threads: int) -> Timer:
    def timer(seconds: float) -> float:
        return puffer.train(
            "cartpole",
            policy={"hidden_size": hidden, "activation": "relu", "separate_value": False},
            num_envs=1024,
            horizon=16,
            minibatch_size=1024,
            update_epochs=1,
            total_timesteps=10**10,
            threads=threads,
            eval_episodes=0,
            callbacks=lambda progress: progress.seconds > seconds,
        ).steps_per_second

    return timer


def speed() -> None:
    timers = {"Y": yardstick(), "one": training_timer(64, 1), "two": training_timer(64, 2)}
    rates = interleaved(timers, seconds=0.3, rounds=7)
    y, one, two = rates.values()
    # A weight costs 2 operations forward, twice, and 4 backward; the inputs need no gradient.
    operations = 8 * (64 * 64 + 64 * 3) + 6 * 4 * 64
    print(f"cartpole, 64 x 64, one pass; Y = {y / 1e6:.1f}M steps/s")
    print(f"  one thread   {one / 1e6:.2f}M steps/s, {one / y:.2f} Y (target 0.25), ", end="")
    print(f"{one * operations / 1e9:.0f} GFLOP/s")
    print(f"  two threads  {two / 1e6:.2f}M steps/s, {two / one:.2f} times one (target 1.6)")


def learn(name: str, seeds: range) -> float:
    """Print each seed's score, and return the median time."""
    info, seconds, scores = tuned(name).info, [], []
    for seed in seeds:
        began = time.perf_counter()
        run = puffer.train(name, seed=seed, eval_episodes=0)
        seconds.append(time.perf_counter() - began)
        score = puffer.evaluate(
            run.policy, info.gymnasium_id, 100, seed=seed, num_envs=50, backend="serial"
        )
        scores.append(score.mean_return)
    passed = sum(score >= info.target_return for score in scores)
    print(f"{info.gymnasium_id}: {passed} of {len(scores)} seeds reach {info.target_return:g}")
    print(f"  returns  {', '.join(f'{score:.1f}' for score in scores)}")
    print(f"  seconds  median {statistics.median(seconds):.3f}, most {max(seconds):.3f}")
    return statistics.median(seconds)


def beside_sb3(name: str) -> None:
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1)])  # its first use imports much, which is not the peer's work
    steps, envs, arguments, target = SB3_TUNED[name]
    gymnasium_id = tuned(name).info.gymnasium_id
    ours = learn(name, range(10))
    began = time.perf_counter()
    model = PPO("MlpPolicy", make_vec_env(gymnasium_id, envs, seed=0), 1e-3, seed=0, **arguments)
    model.learn(steps)
    theirs = time.perf_counter() - began
    score, _ = evaluate_policy(model, make_vec_env(gymnasium_id, 20, seed=1), 100)
    print(f"  Stable-Baselines3: return {score:.1f} in {theirs:.2f} s, ", end="")
    print(f"{theirs / ours:.0f} times ours (target {target})")


def others() -> None:
    for name in ("acrobot", "mountain_car", "mountain_car_continuous"):
        learn(name, range(5))


def command() -> None:
    """Measured from a small process, since a child inherits the peak memory of its parent."""
    measure = (
        "import resource, subprocess, sys, time\n"
        "began = time.perf_counter()\n"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True)\n"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-c", measure, ROOT / "puffer", "train", "cartpole"]
    results = [subprocess.check_output(line).split() for _ in range(6)][1:]  # the first may build
    seconds = statistics.median(float(result[0]) for result in results)
    megabytes = max(int(result[1]) for result in results) / (
        1e6 if sys.platform == "darwin" else 1e3
    )
    print(f"./puffer train cartpole: {seconds:.2f} s (target 1), {megabytes:.0f} MB (target 150)")


PARTS = {
    "speed": speed,
    **{name: partial(beside_sb3, name) for name in SB3_TUNED},
    "others": others,
    "command": command,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"unknown part {unknown.pop()}; choose from {', '.join(PARTS)}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
